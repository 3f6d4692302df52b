#include "gateway/http/server/server.h"

#include <utility>

#include "gateway/http/server/protocol_detector.h"
#include "gateway/net/clock.h"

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
  on_quiet_ = std::move(on_quiet);
  busy_until_ = net::now();
  checkQuiet();
}

// Closing a connection that its client is about to use would fail that request.
void Server::checkQuiet() {
  using namespace std::chrono_literals;
  constexpr Duration kIdleGrace = 2s;
  if (busy_ == 0 && (connections_.snapshot().empty() || net::now() - busy_until_ >= kIdleGrace)) {
    std::exchange(on_quiet_, nullptr)();
  } else {
    quiet_check_.runAfter(10ms);
  }
}

void Server::closeAll() {
  for (ServerConnection* connection : connections_.snapshot()) {
    connection->interrupt(Interruption::ServerStopping);
  }
}

void Server::countBusy(bool busy) {
  busy_ = busy ? busy_ + 1 : busy_ - 1;
  if (draining_) {
    busy_until_ = net::now();
  }
}

} // namespace warmgate::http
