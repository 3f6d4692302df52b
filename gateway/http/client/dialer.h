#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gateway/http/client/exchange.h"
#include "gateway/http/client/origin.h"
#include "gateway/http/http1_parser.h"
#include "gateway/net/connection.h"
#include "gateway/net/socket.h"

namespace warmgate::http {

// Opens one connection to an origin: TCP to each address in turn, the proxy's tunnel, then TLS.
class Dialer final : public net::Disposable, private net::Connection::Handler {
public:
  struct Dialed {
    std::unique_ptr<net::Connection> connection; // It needs a new handler at once.
    net::SocketAddress address;
  };
  using Done = std::function<void(Dialer&, Result<Dialed, Failure>)>;

  Dialer(net::EventLoop& loop, const Origin& origin, std::vector<net::SocketAddress> addresses,
         Done done);

  // No callback follows.
  void cancel();

private:
  enum class Step : uint8_t { Connecting, Tunnelling, Securing };

  void onConnected() override;
  void onSecured() override { succeed(); }
  void onData(std::string_view bytes) override;
  void onClosed(const std::string& failure) override;

  void connectNext();
  void secure();
  void onTimeout();
  void succeed();
  void failWith(std::string cause, Failure::Kind kind = Failure::Kind::Unreachable);
  std::string firstHop() const;

  net::EventLoop& loop_;
  const Origin& origin_;
  std::vector<net::SocketAddress> addresses_;
  Done done_;
  size_t tried_ = 0;
  Step step_ = Step::Connecting;
  std::string connect_error_;
  bool has_timed_out_ = false;
  std::unique_ptr<net::Connection> connection_;
  Http1Parser proxy_reply_{Http1Parser::Reads::Responses};
  net::Event connect_soon_;
  net::Event timeout_;
};

} // namespace warmgate::http
