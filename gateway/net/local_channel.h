#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "config/base/result.h"
#include "config/base/units.h"
#include "gateway/net/fd.h"

namespace warmgate::net {

// A connection between two processes of one machine, which carries whole messages and descriptors.
// Its calls block. Its names are in Linux's abstract namespace, so no file is left behind.
class LocalChannel {
public:
  struct Peer {
    pid_t pid = 0;
    uid_t user = 0;
  };

  // Failures give `errno`.
  static Result<Fd, int> listen(std::string_view name);
  static Result<LocalChannel, int> accept(const Fd& listener);
  static Result<LocalChannel, int> connect(std::string_view name);

  const Fd& socket() const { return socket_; }
  Peer peer() const;
  // For each send or receive. Zero is for ever.
  void setTimeout(Duration timeout) const;

  bool send(std::string_view message, const std::vector<int>& descriptors = {}) const;
  // Absent if the other end is gone or too slow.
  std::optional<std::string> receive(std::vector<Fd>* descriptors = nullptr) const;

private:
  explicit LocalChannel(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
};

// Sends one datagram to a socket's path, or to an abstract name that is written with "@".
void sendLocalDatagram(std::string_view address, std::string_view message);

} // namespace warmgate::net
