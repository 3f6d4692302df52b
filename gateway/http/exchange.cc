#include "gateway/http/exchange.h"

#include "gateway/http/http1_client_connection.h"
#include "gateway/http/pool.h"

namespace warmgate::http {

Body Body::of(std::string text) {
  auto owned = std::make_shared<const std::string>(std::move(text));
  const std::string_view whole = *owned;
  return {{whole}, std::move(owned)};
}

size_t Body::size() const {
  size_t total = 0;
  for (const std::string_view slice : slices) {
    total += slice.size();
  }
  return total;
}

Exchange::Exchange(Pool& pool, Request request, ResponseHandler& handler)
    : request_(std::move(request)), handler_(handler) {
  pool.acquire().start(*this);
}

Exchange::~Exchange() {
  if (connection_ != nullptr) {
    connection_->close();
  }
}

void Exchange::pause() {
  if (connection_ != nullptr) {
    connection_->pause();
  }
}

void Exchange::resume() {
  if (connection_ != nullptr) {
    connection_->resume();
  }
}

} // namespace warmgate::http
