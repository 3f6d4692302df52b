#include "router/warmup/warmup_queue.h"

namespace warmgate::router {
namespace {

constexpr Duration kShortestWarmup = std::chrono::seconds(30);
constexpr Duration kLongestWarmup = std::chrono::minutes(10);
constexpr Duration kPinCheckInterval = std::chrono::seconds(10);
constexpr Duration kPauseAfterFailure = std::chrono::minutes(1);

} // namespace

void WarmupQueue::begin() {
  const EndpointStatus& status = view_.status;
  clear();
  if (!status.isUp() || status.isDraining()) {
    return;
  }
  // A provider's cache outlasts whatever happens here, and each pre-warm there is paid for.
  warming_since_ = status.isMetered() ? warming_since_ : view_.clock.now - Duration(1);
  refill(!status.isMetered());
  size_t bytes = 0;
  for (const BackgroundPrewarm& order : pending_) {
    bytes += order.length;
  }
  if (!pending_.empty()) {
    warming_until_ = view_.clock.now + std::clamp(2 * view_.rates.prefillTime(bytes),
                                                  kShortestWarmup, kLongestWarmup);
  }
}

void WarmupQueue::clear() {
  pending_.clear();
  last_sent_ = 0;
  warming_until_.reset();
}

void WarmupQueue::refill(bool hot_too) {
  const EndpointStatus& status = view_.status;
  const HealthReport& report = status.report();
  const Duration lifetime = status.settings().cache.lifetime.value_or(Duration::max());
  next_pin_check_ = view_.clock.now + std::min(kPinCheckInterval, lifetime / 20 + Duration(1));
  if (status.isStopping() || status.role() == config::Role::Decode) {
    return;
  }
  // Pre-warms beyond the cache's capacity would evict the hottest prefixes, which are sent first.
  size_t space =
      report.kv && report.kv->tokens ? view_.rates.bytesOf(*report.kv->tokens) : SIZE_MAX;
  size_t slots = report.slots > 0 ? report.slots : SIZE_MAX;
  for (BackgroundPrewarm& order : stored_.prewarmsFor(view_.endpoint, hot_too, view_.clock.now)) {
    const Request& request = *order.request;
    const bool lacks_model = status.profile().checks_model_name &&
                             status.lacks(upstreamModel(order.pool->route(), request));
    const ModelRules rules = view_.rulesOf(*order.pool, request);
    order.length = rules.at_breakpoints ? request.lastBreakpoint() : order.length;
    const bool is_too_short = order.length <= view_.rates.bytesOf(rules.min_tokens);
    const bool may_go = (request.caller == Hash() || report.takes_own_requests) &&
                        view_.policyFor(*order.pool, request).isHarmless(order.length);
    if (lacks_model || is_too_short || !may_go || !serves(status.settings(), request.api) ||
        order.length > space || slots == 0) {
      continue;
    }
    space -= order.length;
    --slots;
    if (needs(order)) {
      pending_.push_back(std::move(order));
    }
  }
}

bool WarmupQueue::needs(const BackgroundPrewarm& order) const {
  const Fingerprint& prompt = *order.request->read().fingerprint();
  const auto lifetime =
      gate_.strategy()->lifetime(upstreamModel(order.pool->route(), *order.request));
  const MonoTime horizon =
      lifetime ? std::max(warming_since_, view_.clock.now - *lifetime * 4 / 5) : warming_since_;
  // A guess at what has been evicted is no reason to pay again.
  const MonoTime evicted = view_.status.isMetered() ? MonoTime::min() : view_.cache.horizon();
  return !gate_.strategy()->isWarm(prompt, order.length, view_.index.pathOf(prompt), horizon,
                                   evicted);
}

bool WarmupQueue::runNext(bool has_permit) {
  if (view_.status.isStopping()) {
    clear();
  }
  while (!pending_.empty() && !gate_.warmers.has(last_sent_) && has_permit) {
    BackgroundPrewarm order = std::move(pending_.front());
    pending_.pop_front();
    last_sent_ = needs(order) ? run(std::move(order)) : 0;
    if (last_sent_ != 0) {
      return true;
    }
  }
  if (isIdle()) {
    warming_until_.reset();
  }
  return false;
}

WarmerId WarmupQueue::run(BackgroundPrewarm order) {
  const std::shared_ptr<const Fingerprint> prompt = order.request->read().fingerprint();
  const size_t length = order.length;
  const size_t cached =
      view_.index.pathOf(*prompt).usedAfter(view_.endpoint, view_.cache.horizon()).length;
  const WarmerId id = gate_.jobs.runInBackground(std::move(order));
  if (id != 0) {
    load_.addUnseen(length - std::min(length, cached));
    view_.cache.use(*prompt, length, view_.clock.now);
  }
  return id;
}

void WarmupQueue::onPrewarmFailed(WarmerId id) {
  next_pin_check_ = id == last_sent_ ? view_.clock.now + kPauseAfterFailure : next_pin_check_;
  // Only a background pre-warm is retracted: a burst's calls still go on to compute their prefix.
  if (const Warmer& prewarm = gate_.warmers.at(id); prewarm.as<kind::Prewarm>()->is_background) {
    const Fingerprint& prompt = *prewarm.prompt().fingerprint();
    const size_t warm = view_.index.pathOf(prompt)
                            .warmAfter(view_.endpoint, MonoTime::min(), view_.cache.horizon())
                            .length;
    view_.cache.retract(prompt, warm, prewarm.started_at);
  }
}

std::optional<MonoTime> WarmupQueue::nextPinCheck(bool is_fit) const {
  return is_fit && stored_.hasPins() && view_.status.isUp() && isIdle()
             ? std::optional(next_pin_check_)
             : std::nullopt;
}

std::optional<MonoTime> WarmupQueue::nextDeadline(bool is_fit) const {
  return earlier(warming_until_, nextPinCheck(is_fit));
}

void WarmupQueue::onDeadline(bool is_fit) {
  if (view_.clock.hasReached(warming_until_)) {
    clear();
  }
  if (view_.clock.hasReached(nextPinCheck(is_fit))) {
    refill(false);
  }
}

} // namespace warmgate::router
