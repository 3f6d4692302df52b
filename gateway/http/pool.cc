#include "gateway/http/pool.h"

#include "gateway/http/http1_client_connection.h"

namespace warmgate::http {
namespace {

constexpr size_t kMaxIdleConnections = 1024;

} // namespace

Result<Origin> Origin::resolve(const config::Url& url, config::Timeouts timeouts) {
  auto addresses = net::resolve(url.address);
  if (!addresses) {
    return fail(addresses.error());
  }
  return Origin{url.authority, std::move(*addresses), timeouts};
}

Pool::Pool(net::EventLoop& loop, Origin origin)
    : loop_(loop), origin_(std::move(origin)), connections_(loop) {}

Pool::~Pool() = default;

Http1ClientConnection& Pool::acquire() {
  if (idle_.empty()) {
    return create();
  }
  Http1ClientConnection& connection = *idle_.back();
  idle_.pop_back();
  return connection;
}

Http1ClientConnection& Pool::create() {
  return connections_.emplace(*this);
}

bool Pool::keepIdle(Http1ClientConnection& connection) {
  if (idle_.size() == kMaxIdleConnections) {
    return false;
  }
  idle_.push_back(&connection);
  return true;
}

void Pool::forgetIdle(Http1ClientConnection& connection) {
  std::erase(idle_, &connection);
}

} // namespace warmgate::http
