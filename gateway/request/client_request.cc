#include "gateway/request/client_request.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

constexpr std::array<std::string_view, 4> kKept = {"anthropic-beta", "anthropic-version",
                                                   "content-type", "openai-beta"};

bool isAmong(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

struct EditedBody {
  std::shared_ptr<const ClientRequest> original;
  router::TextStore edits;
};

} // namespace

bool ClientRequest::allocate(size_t capacity) {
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

void ClientRequest::append(std::string_view bytes) {
  if (bytes.data() != freeSpace().data()) {
    std::memcpy(freeSpace().data(), bytes.data(), bytes.size());
  }
  body = {buffer_.get(), body.size() + bytes.size()};
}

Result<void> ClientRequest::scanBody(const router::Hasher& hasher, router::ScanMemo* memo) {
  std::memset(freeSpace().data(), 0, router::kScanPadding);
  const bool is_conversation = path().starts_with("/v1/conversations");
  if ((api == router::Api::Stored && !is_conversation) || (!router::isGated(api) && body.empty())) {
    scan.layout.stores = is_conversation;
    return {}; // It names no model, and no other stored id.
  }
  constexpr std::string_view kForm = "multipart/form-data";
  const std::string_view type = router::isGated(api) || is_conversation
                                    ? ""
                                    : head_.headers.find("content-type").value_or("");
  auto scanned = http::equalsIgnoringCase(type.substr(0, kForm.size()), kForm)
                     ? router::scanForm(type, body)
                     : scanJson(hasher, memo);
  if (!scanned) {
    return fail(std::move(scanned.error()));
  }
  scan = std::move(*scanned);
  forEachParameter(head_, [this](const std::string& name, const std::string& value, auto) {
    if (name == "model") {
      scan.addOtherModel(value);
    }
  });
  // A server that expects a form would look for its fields inside the JSON's strings.
  if (config::lowerCase(type).find("urlencoded") != std::string::npos &&
      body.find('&') != std::string_view::npos) {
    scan.addOtherModel("");
  }
  scan.layout.stores |= is_conversation; // Its items come to be stored.
  return {};
}

// Each sender has its own part of the memo, so a scan's speed tells nothing of another's prompts.
Result<router::ScannedBody> ClientRequest::scanJson(const router::Hasher& hasher,
                                              router::ScanMemo* memo) const {
  if (memo == nullptr) {
    return router::scanBody(api, body, hasher);
  }
  return router::scanBody(api, body, hasher, *memo,
                          key != nullptr ? hasher.of(keyName()) : credential(hasher));
}

// Any header might hold a secret, so only those that can change a prompt's meaning are kept.
http::RequestHead ClientRequest::headToKeep() const {
  http::RequestHead head{.method = "POST", .target = std::string(head_.path())};
  head.headers =
      http::endToEnd(head_.headers, [](std::string_view name) { return !isAmong(name, kKept); });
  return head;
}

http::Request ClientRequest::requestTo(const Upstream& upstream, const router::RewriteOptions& rewrite,
                                 bool for_prewarm, std::string_view id) const {
  const config::Endpoint& endpoint = upstream.settings;
  const Forwarding forwarding{
      .passes_credential =
          credentials != nullptr && credentials->includes(endpoint, router::isAnthropic(api)),
      .passes_extras = credentials != nullptr && credentials->includesForExtras(endpoint),
      .to_third_party = endpoint.isThirdParty(),
      .has_key = key != nullptr,
      .for_prewarm = for_prewarm};
  const bool keeps_target = forwarding.passes_credential || forwarding.passes_extras ||
                            path().size() == head_.target.size();
  // An idle connection would tie up one of llama-server's few threads.
  http::Request request{.target = keeps_target
                                      ? endpoint.url.apiTarget(head_.target)
                                      : endpoint.url.apiTarget(targetWithoutCredentials(head_)),
                        .headers = headersToForward(head_.headers, forwarding),
                        .keep_alive = rewrite.engine != config::EngineKind::LlamaCpp};
  upstream.authorize(request.headers, router::isAnthropic(api));
  request.headers.add("x-request-id", id);
  request.headers.add("accept-encoding", "identity"); // So that the reply can be observed.
  return request;
}

router::Edits ClientRequest::editsFor(const Upstream& upstream, const config::Route& route,
                                const router::RewriteOptions& rewrite) const {
  const bool is_self_hosted = config::isSelfHosted(rewrite.engine);
  router::Edits edits{.model = route.modelAt(upstream.id),
                      .slot = rewrite.slot,
                      .strips_attribution =
                          !scan.layout.attribution.empty() &&
                          upstream.settings.strip_attribution.value_or(is_self_hosted)};
  edits.drops_steering =
      key != nullptr && !(scan.layout.steering.empty() && scan.layout.id_slot.empty());
  if (rewrite.mark) {
    edits.mark = {&read(), *rewrite.mark};
  }
  return edits;
}

http::Request ClientRequest::attemptRequest(const Upstream& upstream, const config::Route& route,
                                      const router::RewriteOptions& rewrite, std::string_view attempt_id,
                                      const router::Leg* leg) const {
  http::Request request = requestTo(upstream, rewrite, false, attempt_id);
  request.method = head_.method;
  router::Edits edits = editsFor(upstream, route, rewrite);
  edits.leg = leg;
  edits.asks_usage =
      asksUsageAt(upstream, rewrite) && (leg == nullptr || leg->kind != router::Leg::Kind::Prefill);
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

http::Request ClientRequest::prewarmRequest(const Upstream& upstream, const router::PrewarmOrder& order,
                                      std::string_view warm_id, const router::Leg* leg) const {
  http::Request request = requestTo(upstream, order.rewrite, true, warm_id);
  request.headers.add("x-warmgate-prewarm", warm_id);
  const router::Edits edits = editsFor(upstream, *order.route, order.rewrite);
  const router::Recipient recipient{
      order.rewrite.engine,
      router::rulesFor(upstream.settings, edits.model.empty() ? scan.model : edits.model)};
  std::string text =
      router::prewarmBody(body, scan.layout, {&read(), order.length}, edits, recipient);
  request.body =
      http::Body::of(leg != nullptr ? router::bodyOfLeg(std::move(text), *leg) : std::move(text));
  return request;
}

} // namespace warmgate::gateway
