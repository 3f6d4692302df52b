#include "gateway/http/client/dialer.h"

#include <fmt/core.h>

namespace warmgate::http {

Dialer::Dialer(net::EventLoop& loop, const Origin& origin,
               std::vector<net::SocketAddress> addresses, Done done)
    : loop_(loop), origin_(origin), addresses_(std::move(addresses)), done_(std::move(done)),
      connect_soon_(loop, [this](short) { connectNext(); }),
      timeout_(loop, [this](short) { onTimeout(); }) {
  connect_soon_.runSoon();
}

void Dialer::cancel() {
  connect_soon_.cancel();
  timeout_.cancel();
  if (connection_) {
    connection_->close();
  }
}

void Dialer::connectNext() {
  cancel();
  while (tried_ < addresses_.size()) {
    auto socket = net::startConnect(addresses_[tried_++]);
    if (socket) {
      net::Connection::Handler& handler = *this;
      connection_ = std::make_unique<net::Connection>(loop_, std::move(*socket),
                                                      net::Connection::Origin::Connecting, handler);
      // A long list still leaves each address a fair chance.
      constexpr size_t kMaxShares = 4;
      timeout_.runAfter(origin_.timeouts.connect / std::min(addresses_.size(), kMaxShares));
      return;
    }
    connect_error_ = net::describeError(socket.error());
    if (net::isExhaustion(socket.error())) {
      failWith("cannot open a socket: " + connect_error_, Failure::Kind::Exhausted);
      return;
    }
  }
  failWith(fmt::format("cannot connect{}: {}", origin_.proxy ? " to " + firstHop() : "",
                       connect_error_));
}

void Dialer::onConnected() {
  timeout_.runAfter(origin_.timeouts.connect);
  if (!origin_.proxy) {
    secure();
    return;
  }
  step_ = Step::Tunnelling;
  const std::string& credential = origin_.proxy->authorization;
  connection_->write(
      fmt::format("CONNECT {0} HTTP/1.1\r\nhost: {0}\r\n{1}\r\n", origin_.address.text(),
                  credential.empty() ? "" : "proxy-authorization: " + credential + "\r\n"));
}

void Dialer::onData(std::string_view bytes) {
  proxy_reply_.feed(bytes);
  const Http1Parser::Step step = proxy_reply_.next();
  if (step == Http1Parser::Step::NeedMore) {
    return;
  }
  if (step != Http1Parser::Step::Head) {
    failWith(firstHop() + " did not answer in HTTP");
  } else if (const ResponseHead head = proxy_reply_.takeResponse(); !head.succeeded()) {
    failWith(fmt::format("{} refused the tunnel with status {}", firstHop(), head.status));
  } else {
    secure();
  }
}

void Dialer::secure() {
  if (origin_.tls) {
    step_ = Step::Securing;
    connection_->startTls(*origin_.tls, {origin_.address, origin_.http1_only});
  } else {
    succeed();
  }
}

void Dialer::onClosed(const std::string& failure) {
  if (step_ == Step::Connecting) {
    connect_error_ = failure;
    connect_soon_.runSoon();
  } else if (step_ == Step::Tunnelling) {
    failWith(firstHop() + " closed the connection");
  } else {
    failWith(failure.empty() ? "it closed the connection during the TLS handshake" : failure);
  }
}

void Dialer::onTimeout() {
  has_timed_out_ = true;
  if (step_ == Step::Connecting) {
    connect_error_ = "timed out";
    connectNext();
  } else {
    failWith(fmt::format("{} did not end in {}",
                         step_ == Step::Tunnelling ? "the proxy's CONNECT" : "the TLS handshake",
                         describeDuration(origin_.timeouts.connect)));
  }
}

void Dialer::succeed() {
  timeout_.cancel();
  done_(*this, Dialed{std::move(connection_), addresses_[tried_ - 1]});
}

void Dialer::failWith(std::string cause, Failure::Kind kind) {
  cancel();
  done_(*this, fail(Failure{.kind = kind,
                            .cause = std::move(cause),
                            .in_tls_handshake = step_ == Step::Securing,
                            .is_silence = has_timed_out_}));
}

std::string Dialer::firstHop() const {
  return "the proxy " + origin_.proxy->address.text();
}

} // namespace warmgate::http
