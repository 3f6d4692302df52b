#include "gateway/http/server/server.h"

#include <utility>

#include "gateway/http/server/protocol_detector.h"

namespace warmgate::http {

Server::Server(net::EventLoop& loop, HandlerFactory factory, OnFailedHandshake on_failed_handshake)
    : loop_(loop), factory_(std::move(factory)),
      on_failed_handshake_(std::move(on_failed_handshake)), connections_(loop) {}

Server::~Server() = default;

void Server::adopt(net::Fd socket, Admission admission) {
  connections_.emplace<ProtocolDetector>(*this, std::move(socket), std::move(admission));
}

void Server::drain(std::function<void()> on_quiet) {
  draining_ = true;
  for (ServerConnection* connection : connections_.snapshot()) {
    connection->drain();
  }
  if (busy_ == 0) {
    on_quiet();
  } else {
    on_quiet_ = std::move(on_quiet);
  }
}

void Server::closeAll() {
  for (ServerConnection* connection : connections_.snapshot()) {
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
