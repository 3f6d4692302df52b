#pragma once

#include <cstdint>
#include <optional>

#include "gateway/http/exchange.h"
#include "gateway/http/http1_parser.h"
#include "gateway/net/connection.h"

namespace warmgate::http {

// An HTTP/1.1 connection to an origin, carrying one exchange at a time.
class Http1ClientConnection final : public net::Disposable, private net::Connection::Handler {
public:
  explicit Http1ClientConnection(Pool& pool);

  void start(Exchange& exchange);
  void pause();
  void resume();
  // Lets go of the exchange without telling it.
  void close();

private:
  enum class State : uint8_t { New, Connecting, AwaitingHead, AwaitingBody, Reading, Idle, Closed };

  void onConnected() override;
  void onData(std::string_view bytes) override;
  void onClosed(int error) override;

  void connectNext();
  void writeRequest();
  void restartTimeout();
  void onTimeout();
  void retryOnNewConnection();
  void endResponse(bool reusable);
  void failWith(Failure::Kind kind, std::string cause);
  Exchange* detach();

  Pool& pool_;
  std::optional<net::Connection> connection_;
  Http1Parser parser_{Http1Parser::Reads::Responses};
  net::Event timeout_;
  net::Event connect_soon_;
  Exchange* exchange_ = nullptr;
  State state_ = State::New;
  size_t next_address_ = 0;
  int connect_error_ = 0;
  bool reused_ = false;
  bool paused_ = false;
};

} // namespace warmgate::http
