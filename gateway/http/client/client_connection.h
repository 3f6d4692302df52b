#pragma once

#include <string>

#include "gateway/net/event_loop.h"
#include "gateway/net/socket.h"

namespace warmgate::http {

class Exchange;

// A connection to an origin as its pool sees it, whatever the HTTP version.
class ClientConnection : public net::Disposable {
public:
  explicit ClientConnection(const net::SocketAddress& address) : address_(address) {}

  const net::SocketAddress& address() const { return address_; }
  virtual void carry(Exchange& exchange) = 0;
  // It takes no further exchange, and closes when it has none.
  virtual void retire() = 0;

protected:
  static std::string describeLoss(const std::string& failure) {
    return failure.empty() ? "the connection closed" : "the connection failed (" + failure + ")";
  }

private:
  net::SocketAddress address_;
};

} // namespace warmgate::http
