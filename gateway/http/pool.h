#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/owned_set.h"
#include "gateway/net/socket.h"

namespace warmgate::http {

class Http1ClientConnection;

// A server that we send requests to.
struct Origin {
  std::string authority;
  std::vector<net::SocketAddress> addresses; // Tried in order.
  config::Timeouts timeouts;

  // Blocks to resolve the host.
  static Result<Origin> resolve(const config::Url& url, config::Timeouts timeouts);
};

// One loop's connections to one origin. It must outlive its exchanges.
class Pool {
public:
  Pool(net::EventLoop& loop, Origin origin);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

private:
  friend class Exchange;
  friend class Http1ClientConnection;

  // The idle connection that was used last, else a new one.
  Http1ClientConnection& acquire();
  Http1ClientConnection& create();
  // False if there is no room for it.
  bool keepIdle(Http1ClientConnection& connection);
  void forgetIdle(Http1ClientConnection& connection);

  net::EventLoop& loop_;
  Origin origin_;
  net::OwnedSet<Http1ClientConnection> connections_;
  std::vector<Http1ClientConnection*> idle_;
};

} // namespace warmgate::http
