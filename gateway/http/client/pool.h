#pragma once

#include <deque>
#include <vector>

#include "gateway/http/client/client_connection.h"
#include "gateway/http/client/dialer.h"
#include "gateway/http/client/exchange.h"
#include "gateway/http/client/origin.h"
#include "gateway/net/dns/address_book.h"
#include "gateway/net/owned_set.h"

namespace warmgate::http {

class Http1ClientConnection;
class Http2ClientConnection;

// One loop's connections to one origin, and the exchanges that wait for one. It must outlive its
// exchanges, and must not be destroyed from one of their callbacks.
class Pool final : private Carrier {
public:
  Pool(net::EventLoop& loop, Origin origin);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() override;

private:
  friend class Exchange;
  friend class Http1ClientConnection;
  friend class Http2ClientConnection;

  Pool& poolFor(const Request& request);
  void dispatch(Exchange& exchange);
  void cancel(Exchange& exchange) override;
  ClientConnection* takeConnection();
  void serveWaiting();
  void adjustDialers();
  void onDialed(Dialer& dialer, Result<Dialer::Dialed, Failure> dialed);
  void failWaiting(size_t count, const Failure& failure);
  void onAddressesRefreshed();

  // False if there is no room for it.
  bool keepIdle(Http1ClientConnection& connection);
  void closeIdle();
  void retireSilent();
  void remove(ClientConnection& connection);

  net::EventLoop& loop_;
  Origin origin_;
  net::AddressBook addresses_;
  net::OwnedSet<ClientConnection> connections_;
  std::vector<ClientConnection*> idle_; // HTTP/1.1, the last used at the back.
  std::vector<Http2ClientConnection*> multiplexed_;
  std::vector<std::unique_ptr<Dialer>> dialers_;
  std::deque<Exchange*> waiting_;
  net::Event serve_soon_;
  std::unique_ptr<Pool> http1_only_;
  bool expects_http2_; // If so, one new connection is enough for all who wait.
};

} // namespace warmgate::http
