#include "gateway/http/client/pool.h"

#include <algorithm>

#include "gateway/http/client/http1_client_connection.h"
#include "gateway/http/client/http2_client_connection.h"

namespace warmgate::http {
namespace {

constexpr size_t kMaxIdleConnections = 1024;
// Servers commonly take fields of up to 8 KiB.
constexpr size_t kMaxSharedHeadBytes = 7 * kKiB;

} // namespace

Pool::Pool(net::EventLoop& loop, Origin origin)
    : loop_(loop), origin_(std::move(origin)),
      addresses_(loop, origin_.firstHop(), origin_.resolvers, origin_.last_addresses,
                 [this] { onAddressesRefreshed(); }),
      connections_(loop), serve_soon_(loop, [this](short) { serveWaiting(); }),
      expects_http2_(origin_.tls != nullptr && !origin_.http1_only) {}

Pool::~Pool() = default;

// A server that finds a head too large closes its connection, with every other stream on it.
Pool& Pool::poolFor(const Request& request) {
  if (!origin_.tls ||
      request.target.size() + request.headers.lines().size() <= kMaxSharedHeadBytes) {
    return *this;
  }
  if (!http1_only_) {
    Origin origin = origin_;
    origin.http1_only = true;
    http1_only_ = std::make_unique<Pool>(loop_, std::move(origin));
  }
  return *http1_only_;
}

void Pool::dispatch(Exchange& exchange) {
  if (ClientConnection* connection = addresses_.ensureFresh() ? takeConnection() : nullptr) {
    connection->carry(exchange);
    return;
  }
  exchange.carrier_ = this;
  waiting_.push_back(&exchange);
  serve_soon_.runSoon();
}

void Pool::cancel(Exchange& exchange) {
  std::erase(waiting_, &exchange);
  serve_soon_.runSoon();
}

ClientConnection* Pool::takeConnection() {
  const auto with_room = std::ranges::find_if(multiplexed_, &Http2ClientConnection::hasRoom);
  if (with_room != multiplexed_.end()) {
    return *with_room;
  }
  if (idle_.empty()) {
    return nullptr;
  }
  ClientConnection* connection = idle_.back();
  idle_.pop_back();
  return connection;
}

void Pool::serveWaiting() {
  if (!waiting_.empty() && !addresses_.ensureFresh()) {
    return;
  }
  if (addresses_.addresses().empty()) {
    failWaiting(waiting_.size(), {Failure::Kind::Unreachable, addresses_.failure()});
    return;
  }
  while (ClientConnection* connection = waiting_.empty() ? nullptr : takeConnection()) {
    Exchange& exchange = *waiting_.front();
    waiting_.pop_front();
    connection->carry(exchange);
    exchange.handler_.onConnected();
  }
  adjustDialers();
}

void Pool::adjustDialers() {
  const bool room_is_coming = std::ranges::any_of(multiplexed_, &Http2ClientConnection::isNew);
  const size_t most = room_is_coming ? 0 : 1;
  const size_t wanted = expects_http2_ ? std::min(waiting_.size(), most) : waiting_.size();
  while (dialers_.size() > wanted) {
    dialers_.back()->cancel();
    loop_.dispose(std::move(dialers_.back()));
    dialers_.pop_back();
  }
  while (dialers_.size() < wanted) {
    dialers_.push_back(std::make_unique<Dialer>(
        loop_, origin_, addresses_.addresses(),
        [this](Dialer& dialer, auto dialed) { onDialed(dialer, std::move(dialed)); }));
  }
}

void Pool::onDialed(Dialer& dialer, Result<Dialer::Dialed, Failure> dialed) {
  const auto owned = std::ranges::find(dialers_, &dialer, &std::unique_ptr<Dialer>::get);
  loop_.dispose(std::move(*owned));
  dialers_.erase(owned);
  if (!dialed) {
    addresses_.doubt();
    serve_soon_.runSoon();
    failWaiting(expects_http2_ ? waiting_.size() : 1, dialed.error());
    return;
  }
  expects_http2_ = dialed->connection->choseHttp2();
  if (expects_http2_) {
    multiplexed_.push_back(&connections_.emplace<Http2ClientConnection>(*this, std::move(*dialed)));
  } else {
    idle_.push_back(&connections_.emplace<Http1ClientConnection>(*this, std::move(*dialed)));
  }
  serveWaiting();
}

// A handler may cancel others that wait, or add to them.
void Pool::failWaiting(size_t count, const Failure& failure) {
  for (; count > 0 && !waiting_.empty(); --count) {
    Exchange& exchange = *waiting_.front();
    waiting_.pop_front();
    exchange.deliverFailure(failure);
  }
}

void Pool::onAddressesRefreshed() {
  for (ClientConnection* connection : connections_.snapshot()) {
    if (std::ranges::count(addresses_.addresses(), connection->address()) == 0) {
      connection->retire();
    }
  }
  serveWaiting();
}

bool Pool::keepIdle(Http1ClientConnection& connection) {
  if (idle_.size() >= kMaxIdleConnections) {
    return false;
  }
  idle_.push_back(&connection);
  return true;
}

void Pool::closeIdle() {
  while (!idle_.empty()) {
    idle_.back()->retire();
  }
}

// A connection that has died silently would otherwise swallow every new stream.
void Pool::retireSilent() {
  for (Http2ClientConnection* connection : std::vector(multiplexed_)) {
    connection->checkAlive();
  }
}

void Pool::remove(ClientConnection& connection) {
  std::erase(idle_, &connection);
  std::erase(multiplexed_, &connection);
  connections_.dispose(connection);
  if (!waiting_.empty()) {
    serve_soon_.runSoon();
  }
}

} // namespace warmgate::http
