#include "gateway/http/client/http1_client_connection.h"

#include <fmt/format.h>

#include "gateway/http/client/pool.h"

namespace warmgate::http {
namespace {

// Engines close an idle connection after 5 s; ours must go first.
constexpr Duration kHttp1IdleLifetime = std::chrono::seconds(4);

} // namespace

Http1ClientConnection::Http1ClientConnection(Pool& pool, Dialer::Dialed dialed)
    : ClientConnection(dialed.address), pool_(pool), connection_(std::move(dialed.connection)),
      idle_timeout_(pool.loop_, [this](short) { close(); }) {
  connection_->setHandler(*this);
  idle_timeout_.runAfter(kHttp1IdleLifetime);
}

void Http1ClientConnection::carry(Exchange& exchange) {
  idle_timeout_.cancel();
  exchange_ = &exchange;
  keep_alive_ = exchange.request_.keep_alive;
  writeRequest(exchange.request_);
  exchange.board(*this, std::exchange(reused_, true));
}

void Http1ClientConnection::retire() {
  keep_alive_ = false;
  if (exchange_ == nullptr) {
    close();
  }
}

void Http1ClientConnection::writeRequest(const Request& request) {
  fmt::basic_memory_buffer<char, 1024> head;
  const auto append = [&head](const auto&... parts) {
    (head.append(std::string_view(parts)), ...);
  };
  append(request.method, " ", request.target, " HTTP/1.1\r\nhost: ", pool_.origin_.authority,
         "\r\n", request.headers.lines());
  if (request.method != "GET" || request.body.size() > 0) {
    append("content-length: ", fmt::format_int(request.body.size()).c_str(), "\r\n");
  }
  append(request.keep_alive ? "\r\n" : "connection: close\r\n\r\n");
  connection_->write({head.data(), head.size()});
  for (const std::string_view slice : request.body.slices) {
    connection_->write(slice, request.body.owner);
  }
}

void Http1ClientConnection::onData(std::string_view bytes) {
  parser_.feed(bytes);
  while (exchange_ != nullptr) {
    switch (parser_.next()) {
    case Http1Parser::Step::NeedMore:
      return;
    case Http1Parser::Step::Head:
      exchange_->deliverHead(parser_.takeResponse());
      break;
    case Http1Parser::Step::Body:
      exchange_->deliverBody(parser_.body());
      break;
    case Http1Parser::Step::End:
      endResponse(keep_alive_ && parser_.keepAlive() && parser_.unread() == 0 &&
                  connection_->unsent() == 0);
      return;
    case Http1Parser::Step::Error:
      close()->onConnectionLost("it sent " + parser_.error().cause, false);
      return;
    }
  }
  close(); // Cancelled from a callback, or sent bytes that nobody asked for.
}

void Http1ClientConnection::endResponse(bool reusable) {
  Exchange* exchange = std::exchange(exchange_, nullptr);
  if (reusable && pool_.keepIdle(*this)) {
    connection_->resumeReading();
    idle_timeout_.runAfter(kHttp1IdleLifetime);
  } else {
    close();
  }
  exchange->deliverEnd();
}

void Http1ClientConnection::onClosed(const std::string& failure) {
  if (exchange_ != nullptr && failure.empty() && parser_.endsAtClose()) {
    endResponse(false);
  } else if (Exchange* exchange = close()) {
    exchange->onConnectionLost(describeLoss(failure), !parser_.inMessage());
  }
}

void Http1ClientConnection::onPauseChanged(bool paused) {
  if (paused) {
    connection_->pauseReading(net::Connection::Hangup::AfterData);
  } else {
    connection_->resumeReading();
  }
}

Exchange* Http1ClientConnection::close() {
  idle_timeout_.cancel();
  connection_->close();
  pool_.remove(*this);
  return std::exchange(exchange_, nullptr);
}

} // namespace warmgate::http
