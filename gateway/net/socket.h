#pragma once

#include <string>
#include <vector>

#include <sys/socket.h>

#include "config/address.h"
#include "config/base/result.h"
#include "gateway/net/fd.h"

namespace warmgate::net {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = 0;

  bool operator==(const SocketAddress& other) const;
};

// For a name it blocks, so that belongs to start-up and never to a loop.
Result<std::vector<SocketAddress>> resolve(const config::HostPort& address);

// All sockets are non-blocking, and send without delay. Failures give `errno`.
Result<Fd, int> listenOn(const SocketAddress& address);
Result<Fd, int> acceptFrom(const Fd& listener);
// From now on it ignores new handshakes, whose clients soon try again and are then refused.
void ignoreHandshakes(const Fd& listener);
// The connection is ready, or has failed, once the socket is writable.
Result<Fd, int> startConnect(const SocketAddress& address);

config::HostPort hostPortOf(const SocketAddress& address);
config::HostPort localAddress(const Fd& socket);
config::HostPort peerAddress(const Fd& socket);
std::string describeError(int error);
// Whether the error means that this process or machine has run out of something.
bool isExhaustion(int error);

// Each open call has a socket or two, and the usual soft limit is 1,024.
void raiseFileLimit();

} // namespace warmgate::net
