// The pre-warms that an endpoint gets with no call waiting: before it serves, and for pins.
#include <algorithm>

#include "router/protocol/provider.h"
#include "router/endpoint/endpoint.h"
#include "router/gate/strategies/prefix_strategy.h"

namespace warmgate::router {
namespace {

constexpr Duration kShortestPatience = std::chrono::seconds(30);
constexpr Duration kLongestPatience = std::chrono::minutes(10);
constexpr Duration kPinCheckInterval = std::chrono::seconds(10);

} // namespace

void Endpoint::beginWarming() {
  dropErrands();
  if (!isUp() || draining_) {
    return;
  }
  // A provider's cache outlasts whatever happens here, and each pre-warm there is paid for.
  warming_since_ = isMetered() ? warming_since_ : context_.now - Duration(1);
  takeErrands(!isMetered());
  if (errands_.empty()) {
    return;
  }
  size_t bytes = 0;
  for (const BackgroundPrewarm& errand : errands_) {
    bytes += errand.length;
  }
  warming_until_ =
      context_.now + std::clamp(2 * rates_.prefillTime(bytes), kShortestPatience, kLongestPatience);
}

void Endpoint::dropErrands() {
  errands_.clear();
  errand_ = 0;
  warming_until_.reset();
}

void Endpoint::takeErrands(bool hot_too) {
  const Duration lifetime = settings_.cache.lifetime.value_or(Duration::max());
  next_pin_check_ = context_.now + std::min(kPinCheckInterval, lifetime / 20 + Duration(1));
  if (context_.draining || role_ == config::Role::Decode) {
    return;
  }
  // More than fit would only push out the hottest, which go first.
  const std::optional<size_t> tokens = seen_.kv ? seen_.kv->tokens : std::nullopt;
  size_t room = tokens ? rates_.bytesOf(*tokens) : SIZE_MAX;
  size_t slots = seen_.slots > 0 ? seen_.slots : SIZE_MAX;
  for (BackgroundPrewarm& errand : context_.kept.errandsFor(id_, hot_too, context_.now)) {
    const Request& request = *errand.request;
    // The other engines answer to any name.
    const bool is_elsewhere = engine_kind_ == config::EngineKind::Vllm &&
                              lists(upstreamModel(*errand.route, request)) == false;
    const ModelRules rules = rulesFor(settings_, upstreamModel(*errand.route, request));
    errand.length = rules.at_breakpoints ? request.lastBreakpoint() : errand.length;
    const bool is_too_short = errand.length <= rates_.bytesOf(rules.min_tokens);
    const bool may_go = (request.caller == Hash() || takesOwnRequests()) &&
                        gate_.policyFor(*errand.route, request).isHarmless(errand.length);
    if (is_elsewhere || is_too_short || !may_go || !serves(engine_kind_, request.api) ||
        errand.length > room || slots == 0) {
      continue;
    }
    room -= errand.length;
    --slots;
    if (needs(errand)) {
      errands_.push_back(std::move(errand));
    }
  }
}

bool Endpoint::needs(const BackgroundPrewarm& errand) const {
  const Fingerprint& prompt = *errand.request->read().fingerprint();
  const auto lifetime = cacheLifetime(upstreamModel(*errand.route, *errand.request));
  const MonoTime horizon =
      lifetime ? std::max(warming_since_, context_.now - *lifetime * 4 / 5) : warming_since_;
  // A guess at what has been evicted is no reason to pay again.
  const MonoTime evicted = isMetered() ? MonoTime::min() : cache_.horizon();
  return !isWarmSince(prompt, errand.length, context_.index.pathOf(prompt), horizon, evicted);
}

bool Endpoint::runNextErrand() {
  if (context_.draining) {
    dropErrands();
  }
  while (!errands_.empty() && !gate_.has(errand_) && hasPermit()) {
    BackgroundPrewarm errand = std::move(errands_.front());
    errands_.pop_front();
    errand_ = needs(errand) ? run(std::move(errand)) : 0;
    if (errand_ != 0) {
      return true;
    }
  }
  if (errands_.empty() && !gate_.has(errand_)) {
    warming_until_.reset();
  }
  return false;
}

WarmerId Endpoint::run(BackgroundPrewarm errand) {
  const std::shared_ptr<const Fingerprint> prompt = errand.request->read().fingerprint();
  const size_t length = errand.length;
  const size_t cached = context_.index.pathOf(*prompt).usedAfter(id_, cache_.horizon()).length;
  const WarmerId id = gate_.run(std::move(errand));
  if (id != 0) {
    backlog_.addUnseen(length - std::min(length, cached));
    cache_.use(*prompt, length, context_.now);
  }
  return id;
}

std::optional<MonoTime> Endpoint::nextPinCheck() const {
  const bool is_free = errands_.empty() && !gate_.has(errand_) && isUp() && isFit();
  return is_free && context_.kept.hasPins() ? std::optional(next_pin_check_) : std::nullopt;
}

} // namespace warmgate::router
