#include "gateway/http/server.h"

#include <utility>

#include "gateway/http/http1_server_connection.h"

namespace warmgate::http {

Server::Server(net::EventLoop& loop, HandlerFactory factory, ServerTimeouts timeouts)
    : loop_(loop), factory_(std::move(factory)), timeouts_(timeouts), connections_(loop) {}

Server::~Server() = default;

void Server::adopt(net::Fd socket) {
  connections_.emplace(*this, std::move(socket));
}

void Server::drain(std::function<void()> on_quiet) {
  draining_ = true;
  if (busy_ == 0) {
    on_quiet();
  } else {
    on_quiet_ = std::move(on_quiet);
  }
}

void Server::closeAll() {
  for (Http1ServerConnection* connection : connections_.snapshot()) {
    connection->interrupt(Interruption::ServerStopping);
  }
}

void Server::countBusy(bool busy) {
  busy_ = busy ? busy_ + 1 : busy_ - 1;
  if (busy_ == 0 && on_quiet_) {
    std::exchange(on_quiet_, nullptr)();
  }
}

} // namespace warmgate::http
