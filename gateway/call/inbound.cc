#include "gateway/call/inbound.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace warmgate::gateway {
namespace {

// The last three choose an account, and so who pays.
constexpr std::array<std::string_view, 7> kCredentials = {
    "authorization",          "x-api-key",           "api-key",       "x-goog-api-key",
    "anthropic-workspace-id", "openai-organization", "openai-project"};
// They describe the client's own request, and would be false of a pre-warm.
constexpr std::array<std::string_view, 9> kOfOneRequest = {
    "accept",      "content-digest",  "content-md5",
    "digest",      "idempotency-key", "x-client-request-id",
    "traceparent", "tracestate",      "x-trace-id"};
constexpr std::array<std::string_view, 4> kKept = {"anthropic-beta", "anthropic-version",
                                                   "content-type", "openai-beta"};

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

Result<void> Inbound::scanBody(const router::Hasher& hasher, router::ScanMemo* memo) {
  std::memset(freeSpace().data(), 0, router::kScanPadding);
  if (api == router::Api::Stored || (!router::isGated(api) && body.empty())) {
    return {}; // It names no model.
  }
  constexpr std::string_view kForm = "multipart/form-data";
  const std::string_view type =
      router::isGated(api) ? "" : head_.headers.find("content-type").value_or("");
  auto scanned = http::equalsIgnoringCase(type.substr(0, kForm.size()), kForm)
                     ? router::scanForm(type, body)
                     : scanJson(hasher, memo);
  if (!scanned) {
    return fail(std::move(scanned.error()));
  }
  scan = std::move(*scanned);
  const std::string_view query = std::string_view(head_.target).substr(head_.path().size());
  may_carry_secret = head_.headers.find("cookie") || query.find("key=") != std::string_view::npos ||
                     query.find("token=") != std::string_view::npos;
  return {};
}

// Each sender has its own part of the memo, so a scan's speed tells nothing of another's prompts.
Result<router::ScannedBody> Inbound::scanJson(const router::Hasher& hasher,
                                              router::ScanMemo* memo) const {
  if (memo == nullptr) {
    return router::scanBody(api, body, hasher);
  }
  return router::scanBody(api, body, hasher, *memo,
                          key != nullptr ? hasher.of(keyName()) : credential(hasher));
}

router::Hash Inbound::credential(const router::Hasher& hasher) const {
  router::Hash all;
  for (size_t place = 0; place < kCredentials.size(); ++place) {
    if (const auto value = head_.headers.find(kCredentials[place])) {
      all = hasher.chain(all, hasher.of(*value), place);
    }
  }
  return all;
}

// Any header might hold a secret, so only those that can change a prompt's meaning are kept.
http::RequestHead Inbound::headToKeep() const {
  http::RequestHead head{.method = "POST", .target = std::string(head_.path())};
  head.headers =
      http::endToEnd(head_.headers, [](std::string_view name) { return !isAmong(name, kKept); });
  return head;
}

http::Request Inbound::requestTo(const Upstream& upstream, const router::Fitting& fitting,
                                 bool for_prewarm, std::string_view id) const {
  const bool keeps_credential = key != nullptr || !upstream.settings.api_key.empty();
  // An idle connection would tie up one of llama-server's few threads.
  http::Request request{.target = upstream.settings.url.apiTarget(head_.target),
                        .keep_alive = fitting.engine != config::EngineKind::LlamaCpp};
  request.headers = http::endToEnd(head_.headers, [&](std::string_view name) {
    return name == "x-request-id" || name == "accept-encoding" || name.starts_with("x-warmgate-") ||
           (keeps_credential && isAmong(name, kCredentials)) ||
           (for_prewarm && isAmong(name, kOfOneRequest));
  });
  upstream.authorize(request.headers, router::isAnthropic(api));
  request.headers.add("x-request-id", id);
  request.headers.add("accept-encoding", "identity"); // So that the reply can be observed.
  return request;
}

router::Edits Inbound::editsFor(const Upstream& upstream, const config::Route& route,
                                const router::Fitting& fitting) const {
  const bool is_self_hosted = config::isSelfHosted(fitting.engine);
  router::Edits edits{.model = route.modelAt(upstream.id),
                      .slot = fitting.slot,
                      .strips_attribution =
                          !scan.layout.attribution.empty() &&
                          upstream.settings.strip_attribution.value_or(is_self_hosted)};
  if (fitting.mark) {
    edits.mark = {&read(), *fitting.mark};
  }
  return edits;
}

http::Request Inbound::attemptRequest(const Upstream& upstream, const config::Route& route,
                                      const router::Fitting& fitting, std::string_view attempt_id,
                                      const router::Leg* leg) const {
  http::Request request = requestTo(upstream, fitting, false, attempt_id);
  request.method = head_.method;
  router::Edits edits = editsFor(upstream, route, fitting);
  edits.leg = leg;
  edits.asks_usage =
      asksUsageAt(upstream, fitting) && (leg == nullptr || leg->kind != router::Leg::Kind::Prefill);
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
                                      std::string_view warm_id, const router::Leg* leg) const {
  http::Request request = requestTo(upstream, order.fitting, true, warm_id);
  request.headers.add("x-warmgate-prewarm", warm_id);
  const router::Edits edits = editsFor(upstream, *order.route, order.fitting);
  const router::Recipient recipient{
      order.fitting.engine,
      router::rulesFor(upstream.settings, edits.model.empty() ? scan.model : edits.model)};
  std::string text =
      router::prewarmBody(body, scan.layout, {&read(), order.length}, edits, recipient);
  request.body =
      http::Body::of(leg != nullptr ? router::bodyOfLeg(std::move(text), *leg) : std::move(text));
  return request;
}

} // namespace warmgate::gateway
