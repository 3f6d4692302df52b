#include "gateway/http/http1_client_connection.h"

#include <cerrno>

#include <fmt/format.h>

#include "gateway/http/pool.h"

namespace warmgate::http {
namespace {

// Engines close an idle connection after 5 s; ours must go first.
constexpr Duration kIdleLifetime = std::chrono::seconds(4);

} // namespace

Http1ClientConnection::Http1ClientConnection(Pool& pool)
    : pool_(pool), timeout_(pool.loop_, [this](short) { onTimeout(); }),
      connect_soon_(pool.loop_, [this](short) { connectNext(); }) {}

void Http1ClientConnection::start(Exchange& exchange) {
  exchange_ = &exchange;
  exchange.connection_ = this;
  if (state_ == State::Idle) {
    reused_ = true;
    writeRequest();
  } else {
    state_ = State::Connecting;
    connect_soon_.runSoon();
  }
}

void Http1ClientConnection::connectNext() {
  const Origin& origin = pool_.origin_;
  connection_.reset();
  while (next_address_ < origin.addresses.size()) {
    auto socket = net::startConnect(origin.addresses[next_address_++]);
    if (socket) {
      net::Connection::Handler& handler = *this;
      connection_.emplace(pool_.loop_, std::move(*socket), net::Connection::Origin::Connecting,
                          handler);
      if (paused_) {
        connection_->pauseReading(net::Connection::Hangup::AfterData);
      }
      timeout_.runAfter(origin.timeouts.connect / origin.addresses.size());
      return;
    }
    connect_error_ = socket.error();
  }
  failWith(Failure::Kind::Unreachable, "cannot connect: " + net::describeError(connect_error_));
}

void Http1ClientConnection::onConnected() {
  writeRequest();
  exchange_->handler_.onConnected();
}

void Http1ClientConnection::writeRequest() {
  const Request& request = exchange_->request_;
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
  state_ = State::AwaitingHead;
  restartTimeout();
}

void Http1ClientConnection::restartTimeout() {
  const config::Timeouts& timeouts = pool_.origin_.timeouts;
  if (state_ != State::Connecting) {
    timeout_.runAfter(paused_ || state_ == State::Reading ? timeouts.idle : timeouts.first_byte);
  }
}

void Http1ClientConnection::onData(std::string_view bytes) {
  parser_.feed(bytes);
  while (exchange_ != nullptr) {
    switch (parser_.next()) {
    case Http1Parser::Step::NeedMore:
      // Some engines send their headers before the prefill, so only the body ends `first_byte`.
      if (state_ == State::Reading) {
        restartTimeout();
      }
      return;
    case Http1Parser::Step::Head:
      state_ = State::AwaitingBody;
      exchange_->request_ = {.keep_alive = exchange_->request_.keep_alive}; // Frees the body.
      exchange_->handler_.onResponseHead(parser_.takeResponse());
      break;
    case Http1Parser::Step::Body:
      state_ = State::Reading;
      exchange_->handler_.onResponseBody(parser_.body());
      break;
    case Http1Parser::Step::End:
      endResponse(parser_.keepAlive() && exchange_->request_.keep_alive && parser_.unread() == 0 &&
                  connection_->unsent() == 0);
      return;
    case Http1Parser::Step::Error:
      failWith(state_ == State::AwaitingHead ? Failure::Kind::Unreachable
                                             : Failure::Kind::Truncated,
               "its response is " + parser_.error().cause);
      return;
    }
  }
  close(); // Cancelled from a callback, or sent bytes that nobody asked for.
}

void Http1ClientConnection::endResponse(bool reusable) {
  Exchange* exchange = detach();
  if (reusable && pool_.keepIdle(*this)) {
    resume();
    state_ = State::Idle;
    timeout_.runAfter(kIdleLifetime);
  } else {
    close();
  }
  exchange->handler_.onResponseEnd();
}

void Http1ClientConnection::onClosed(int error) {
  const std::string how = error == 0 ? "closed" : "failed (" + net::describeError(error) + ")";
  if (state_ == State::Connecting) {
    connect_error_ = error;
    connect_soon_.runSoon();
  } else if (exchange_ == nullptr) {
    close();
  } else if (state_ != State::AwaitingHead) {
    if (error == 0 && parser_.endsAtClose()) {
      endResponse(false);
    } else {
      failWith(Failure::Kind::Truncated, "the connection " + how + " in mid-response");
    }
  } else if (reused_ && !parser_.inMessage()) {
    retryOnNewConnection();
  } else {
    failWith(Failure::Kind::Unreachable, "the connection " + how + " before a response");
  }
}

// The server closed an idle connection just as we reused it.
void Http1ClientConnection::retryOnNewConnection() {
  Exchange* exchange = detach();
  close();
  pool_.create().start(*exchange);
}

void Http1ClientConnection::onTimeout() {
  const config::Timeouts& timeouts = pool_.origin_.timeouts;
  if (state_ == State::Connecting) {
    connect_error_ = ETIMEDOUT;
    connect_soon_.cancel();
    connectNext();
  } else if (exchange_ == nullptr) {
    close();
  } else if (paused_) {
    failWith(Failure::Kind::PausedTooLong, "not read for " + describeDuration(timeouts.idle));
  } else if (state_ == State::Reading) {
    failWith(Failure::Kind::TimedOut, "silent for " + describeDuration(timeouts.idle));
  } else {
    failWith(Failure::Kind::TimedOut, "no answer in " + describeDuration(timeouts.first_byte));
  }
}

void Http1ClientConnection::pause() {
  if (!std::exchange(paused_, true) && connection_) {
    connection_->pauseReading(net::Connection::Hangup::AfterData);
    restartTimeout();
  }
}

void Http1ClientConnection::resume() {
  if (std::exchange(paused_, false) && connection_) {
    connection_->resumeReading();
    restartTimeout();
  }
}

void Http1ClientConnection::failWith(Failure::Kind kind, std::string cause) {
  Exchange* exchange = detach();
  close();
  exchange->handler_.onFailure({kind, std::move(cause)});
}

Exchange* Http1ClientConnection::detach() {
  if (exchange_ != nullptr) {
    exchange_->connection_ = nullptr;
  }
  return std::exchange(exchange_, nullptr);
}

void Http1ClientConnection::close() {
  if (state_ == State::Idle) {
    pool_.forgetIdle(*this);
  }
  state_ = State::Closed;
  detach();
  timeout_.cancel();
  connect_soon_.cancel();
  if (connection_) {
    connection_->close();
  }
  pool_.connections_.dispose(*this);
}

} // namespace warmgate::http
