#include "gateway/call/inbound.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "router/api/rewrite.h"

namespace warmgate::gateway {
namespace {

constexpr std::array<std::string_view, 4> kCredentials = {"authorization", "x-api-key", "api-key",
                                                          "x-goog-api-key"};
constexpr std::array<std::string_view, 2> kAccountScopes = {"openai-organization",
                                                            "openai-project"};
// They describe the client's own request, and would be false of a pre-warm.
constexpr std::array<std::string_view, 9> kOfOneRequest = {
    "accept",      "content-digest",  "content-md5",
    "digest",      "idempotency-key", "x-client-request-id",
    "traceparent", "tracestate",      "x-trace-id"};

bool isAmong(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

struct EditedBody {
  std::shared_ptr<const Inbound> original;
  router::TextStore edits;
};

} // namespace

bool Inbound::allocate(size_t capacity) {
  if (buffer_ && capacity == capacity_) {
    return true;
  }
  // Unlike a string, `realloc` touches no page before the body fills it.
  char* grown = static_cast<char*>(std::realloc(buffer_.get(), capacity + router::kScanPadding));
  if (grown == nullptr) {
    return false;
  }
  std::ignore = buffer_.release();
  buffer_.reset(grown);
  body = {grown, body.size()};
  capacity_ = capacity;
  return true;
}

void Inbound::append(std::string_view bytes) {
  if (bytes.data() != freeSpace().data()) {
    std::memcpy(freeSpace().data(), bytes.data(), bytes.size());
  }
  body = {buffer_.get(), body.size() + bytes.size()};
}

Result<void> Inbound::scanBody(const router::Hasher& hasher) {
  std::memset(freeSpace().data(), 0, router::kScanPadding);
  auto scanned = router::scanBody(api, body, hasher);
  if (!scanned) {
    return fail(std::move(scanned.error()));
  }
  scan = std::move(*scanned);
  return {};
}

router::Hash Inbound::credential(const router::Hasher& hasher) const {
  router::Hash all;
  uint64_t place = 0;
  for (const auto names : {std::span<const std::string_view>(kCredentials), {kAccountScopes}}) {
    for (const std::string_view name : names) {
      ++place;
      if (const auto value = head_.headers.find(name)) {
        all = hasher.chain(all, hasher.of(*value), place);
      }
    }
  }
  return all;
}

http::Request Inbound::requestTo(const Upstream& upstream, bool for_prewarm,
                                 std::string_view id) const {
  const bool has_own_key = !upstream.settings.api_key.empty();
  http::Request request{.target = upstream.settings.url.apiTarget(head_.target)};
  request.headers = http::endToEnd(head_.headers, [&](std::string_view name) {
    return name == "x-request-id" || name == "accept-encoding" || name.starts_with("x-warmgate-") ||
           (has_own_key && isAmong(name, kCredentials)) ||
           (for_prewarm && isAmong(name, kOfOneRequest));
  });
  upstream.authorize(request.headers);
  request.headers.add("x-request-id", id);
  request.headers.add("accept-encoding", "identity"); // So that the reply can be observed.
  return request;
}

http::Request Inbound::attemptRequest(const Upstream& upstream, const config::Route& route,
                                      const router::Orders& orders,
                                      std::string_view attempt_id) const {
  http::Request request = requestTo(upstream, false, attempt_id);
  request.keep_alive = orders.keep_alive;
  const router::Edits edits{route.modelAt(upstream.id), orders.slot};
  if (edits.empty()) {
    request.body = {{body}, shared_from_this()};
  } else {
    auto edited = std::make_shared<EditedBody>();
    edited->original = shared_from_this();
    request.body.slices = router::splice(body, scan.layout, edits, edited->edits);
    request.body.owner = std::move(edited);
  }
  return request;
}

http::Request Inbound::prewarmRequest(const Upstream& upstream, const router::PrewarmOrder& order,
                                      std::string_view warm_id) const {
  http::Request request = requestTo(upstream, true, warm_id);
  request.keep_alive = order.keep_alive;
  request.headers.add("x-warmgate-prewarm", warm_id);
  request.body =
      http::Body::of(router::prewarmBody(api, body, scan.layout, {&*prompt, order.length},
                                         {order.route->modelAt(upstream.id), order.slot}));
  return request;
}

} // namespace warmgate::gateway
