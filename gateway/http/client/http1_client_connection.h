#pragma once

#include <memory>

#include "gateway/http/client/client_connection.h"
#include "gateway/http/client/dialer.h"
#include "gateway/http/client/exchange.h"
#include "gateway/http/http1_parser.h"
#include "gateway/net/connection.h"

namespace warmgate::http {

// An HTTP/1.1 connection to an origin, carrying one exchange at a time.
class Http1ClientConnection final : public ClientConnection,
                                    private Carrier,
                                    private net::Connection::Handler {
public:
  Http1ClientConnection(Pool& pool, Dialer::Dialed dialed);

  void carry(Exchange& exchange) override;
  void retire() override;

private:
  void cancel(Exchange& /*exchange*/) override { close(); }
  void onPauseChanged(bool paused) override;
  void onData(std::string_view bytes) override;
  void onClosed(const std::string& failure) override;

  void writeRequest(const Request& request);
  void endResponse(bool reusable);
  // Lets go of the exchange without telling it.
  Exchange* close();

  Pool& pool_;
  std::unique_ptr<net::Connection> connection_;
  Http1Parser parser_{Http1Parser::Reads::Responses};
  net::Event idle_timeout_;
  Exchange* exchange_ = nullptr;
  bool reused_ = false;
  bool keep_alive_ = true;
};

} // namespace warmgate::http
