#pragma once

#include <functional>

#include "gateway/http/stream.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/fd.h"
#include "gateway/net/owned_set.h"

namespace warmgate::http {

class Http1ServerConnection;

struct ServerTimeouts {
  Duration idle = std::chrono::seconds(75);   // Between requests.
  Duration stall = std::chrono::seconds(60);  // For a whole head, or between bytes of a body.
  Duration linger = std::chrono::seconds(10); // For a client to finish sending and read a refusal.
};

// The client connections of one loop.
class Server {
public:
  Server(net::EventLoop& loop, HandlerFactory factory, ServerTimeouts timeouts = {});
  ~Server();

  void adopt(net::Fd socket);
  // From now on each connection closes after its response. `on_quiet` runs once, as soon as no
  // request is in progress and every response has been sent.
  void drain(std::function<void()> on_quiet);
  // Interrupts the requests in progress and closes every connection.
  void closeAll();

private:
  friend class Http1ServerConnection;

  void countBusy(bool busy);

  net::EventLoop& loop_;
  HandlerFactory factory_;
  ServerTimeouts timeouts_;
  net::OwnedSet<Http1ServerConnection> connections_;
  size_t busy_ = 0;
  bool draining_ = false;
  std::function<void()> on_quiet_;
};

} // namespace warmgate::http
