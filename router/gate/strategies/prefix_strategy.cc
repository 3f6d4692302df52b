#include "router/gate/strategies/prefix_strategy.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using journal::Verdict;
using Role = PeerEvent::Role;

// The shortest that the hosted providers promise.
constexpr Duration kDefaultLifetime = std::chrono::minutes(5);
// Below this, a hit takes about as long as a miss.
constexpr Duration kShortestTimedPrefill = std::chrono::milliseconds(200);

} // namespace

std::optional<Duration> lifetimeAt(const config::Endpoint& settings, config::EngineKind kind) {
  return config::isPagedEngine(kind) ? settings.cache.lifetime
                                     : settings.cache.lifetime.value_or(kDefaultLifetime);
}

// vLLM shares blocks as soon as they are scheduled. SGLang does only once they are computed.
PrefixStrategy::PrefixStrategy(EndpointView site, const config::Endpoint& settings,
                             config::EngineKind kind)
    : site_(site), kind_(kind), holds_(kind == config::EngineKind::Vllm),
      horizon_(site.context.now - Duration(1)) {
  configure(settings);
}

void PrefixStrategy::configure(const config::Endpoint& settings) {
  lifetime_ = lifetimeAt(settings, kind_);
  release_delay_ = settings.cache.release_delay.value_or(Duration::zero());
  metered_ = settings.metered;
}

PrefixIndex::Warmth PrefixStrategy::warmthOf(const Call& call) const {
  const MonoTime horizon =
      lifetime_ ? std::max(horizon_, site_.context.now - *lifetime_) : horizon_;
  return site_.context.index.pathOf(*call.fingerprint)
      .warmAfter(site_.endpoint, horizon, site_.cache.horizon());
}

Plan PrefixStrategy::plan(const Call& call, const Sharers& sharers) const {
  const Plan plan = planHold(call, sharers);
  const bool pays = holds_.pays(site_.context.now);
  if (plan.step == Plan::Step::Pass || call.route->prewarm.mode == config::GateMode::Always ||
      (pays && !isTrial(sharers))) {
    return plan;
  }
  // With only a waiting call to share with, it is the first to compute the prefix.
  const size_t in_prefill =
      std::max({cold_.streamed().nearest(call.shareable()).common,
                cold_.unstreamed().nearest(call.shareable()).common,
                peerOf(call, Role::Warmer).common, peerOf(call, Role::Unseen).common});
  if (pays && in_prefill < plan.length) {
    return plan;
  }
  return {.verdict = Verdict::NoGain, .length = in_prefill >= plan.length ? plan.length : 0};
}

// A trial that fails costs one prefill, which only an engine of one's own gives for nothing.
bool PrefixStrategy::isTrial(const Sharers& sharers) const {
  return kind_ == config::EngineKind::Generic && !metered_ && sharers.has_permit &&
         !config::isHosted(site_.kind) && holds_.isTrialDue();
}

Plan PrefixStrategy::planHold(const Call& call, const Sharers& sharers) const {
  const size_t min = call.min_shared;
  const size_t warm = std::max(warmthOf(call).length, call.warmed_to);
  const Plan pass{.verdict = warm + kBlockBytes > min && warm > 0 ? Verdict::Warm : Verdict::Lone};
  const Prefix shareable = call.shareable();
  const size_t floor = std::max(warm + min, sharers.shortest);
  if (shareable.length < floor) {
    return pass;
  }

  const bool can_join = sharers.warmer.common >= floor;
  const auto lead = cold_.streamed().nearest(shareable);
  if (const auto wait = planAwaitPeer(call, peerOf(call, Role::Warmer),
                                      std::max(lead.common, sharers.warmer.common), floor)) {
    return *wait;
  }
  if (lead.common >= (can_join ? sharers.warmer.common + min : floor)) {
    return {.step = Plan::Step::Follow, .length = lead.common, .other = lead.owner};
  }
  if (can_join) {
    return {
        .step = Plan::Step::Join, .length = sharers.warmer.common, .warmer = sharers.warmer.owner};
  }

  const auto unstreamed = cold_.unstreamed().nearest(shareable);
  if (metered_ && unstreamed.common >= floor) {
    if (const std::optional<Plan> wait = planPatience(call, unstreamed, site_)) {
      return *wait;
    }
  }
  const Leases::Match unseen = peerOf(call, Role::Unseen);
  if (const auto wait =
          metered_ && unseen.common >= floor ? planPatience(call, unseen, site_) : std::nullopt) {
    return *wait;
  }

  // A streamed call needs no pre-warm: once it is sent, its sharers follow it.
  const size_t shared =
      call.shows_prefill ? 0 : std::max({sharers.waiter.common, unstreamed.common, unseen.common});
  // Cut first: a pre-warm that came out too short to join would be sent again by each sharer.
  const size_t wanted = call.prompt().cutAt(std::max(shared, sharers.declared));
  return wanted >= floor ? Plan{.step = Plan::Step::Prewarm, .length = wanted} : pass;
}

Duration PrefixStrategy::warmingTime(size_t length) const {
  return site_.rates.prefillTime(length) + release_delay_;
}

std::optional<SlotCopy> PrefixStrategy::onCallSent(Call& call) {
  if (call.length() < call.min_shared || call.route->prewarm.mode == config::GateMode::Off) {
    return std::nullopt;
  }
  if (call.unheld_share > 0 && holds_.pays(site_.context.now)) {
    holds_.onTrial();
  }
  const PrefixIndex::Warmth warmth = warmthOf(call);
  call.expected_warm = warmth.length;
  call.warm_last_used = warmth.last_used;
  if (call.length() >= warmth.length + call.min_shared) {
    cold_.insert(call);
  }
  return std::nullopt;
}

void PrefixStrategy::onCallAnswered(Call& call) {
  if (call.cold_seat && call.shows_prefill && call.unheld_share == 0) {
    site_.rates.learnPrefill(call.length() - call.expected_warm, site_.context.now - call.sent_at);
  }
  cold_.erase(call);
}

std::optional<Renewable> PrefixStrategy::renewableOf(const Call& answered) const {
  if (!lifetime_) {
    return std::nullopt;
  }
  return Renewable{.length = answered.request->shareable, .lifetime = *lifetime_};
}

void PrefixStrategy::onCallGone(Call& call, const Reply* reply) {
  cold_.erase(call);
  if (reply == nullptr) {
    return;
  }
  if (call.expected_warm >= call.min_shared) {
    learnFromMiss(call, reply->cost.usage);
  }
  const size_t shared = std::max(call.unheld_share, call.warmed_to);
  const std::optional<bool> hit = shared > 0 ? wasHit(call, shared, *reply) : std::nullopt;
  if (hit && call.unheld_share > 0) {
    holds_.onUnheld(*hit);
  } else if (hit) {
    holds_.onHeld(call.warmed_by, *hit, site_.context.now);
  }
}

std::optional<bool> PrefixStrategy::wasHit(const Call& call, size_t shared,
                                          const Reply& reply) const {
  const size_t warm_before = call.unheld_share > 0 ? std::min(call.expected_warm, shared) : 0;
  if (const std::optional<size_t> cached = cachedBytes(call, reply.cost.usage)) {
    return *cached >= (warm_before + shared) / 2;
  }
  if (metered_ && reply.cost.usage.input_tokens) {
    return false; // A provider that bills a hit at a discount counts it.
  }
  // Time says nothing of money, nor of a part that is small beside the rest of the prompt.
  if (metered_ || !call.share.turn || !site_.rates.hasMeasuredPrefill() ||
      2 * (shared - warm_before) < call.length() - warm_before) {
    return std::nullopt;
  }
  const Duration cold = site_.rates.prefillTime(call.length() - warm_before);
  const Duration spared = site_.rates.prefillTime(shared - warm_before);
  if (*call.share.turn < cold - spared / 2 &&
      call.share.answered_at - call.sent_at < cold + spared / 2) {
    return true;
  }
  return *call.share.turn > cold - spared / 4 && cold > kShortestTimedPrefill ? std::optional(false)
                                                                              : std::nullopt;
}

void PrefixStrategy::learnFromMiss(const Call& call, const journal::Usage& usage) {
  const std::optional<size_t> cached = cachedBytes(call, usage);
  if (cached && *cached < call.expected_warm / 2) {
    site_.context.index.recordCold(*call.fingerprint, *cached, site_.endpoint);
    // A cache that dropped this prefix has dropped whatever was used before it, too.
    horizon_ = std::max(horizon_, call.warm_last_used);
  }
}

std::optional<SlotCopy> PrefixStrategy::onPrewarmEnded(const Warmer& prewarm, const Reply* reply) {
  if (reply != nullptr && reply->cost.usage.cache_read_tokens.value_or(0) == 0) {
    site_.rates.learnPrefill(prewarm.length, site_.context.now - prewarm.started_at);
  }
  return std::nullopt;
}

} // namespace warmgate::router
