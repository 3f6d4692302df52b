#include "router/gate/strategies/prefix_strategy.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using journal::Verdict;
using Role = PeerEvent::Role;

// The shortest cache lifetime that the hosted providers promise.
constexpr Duration kDefaultLifetime = std::chrono::minutes(5);
// Below this, a hit takes about as long as a miss.
constexpr Duration kShortestTimedPrefill = std::chrono::milliseconds(200);

} // namespace

PrefixStrategy::PrefixStrategy(const EndpointView& view)
    : WarmingStrategy(view),
      holds_(view.status.profile().sharing == config::PrefillSharing::WhenScheduled),
      horizon_(view.clock.now - Duration(1)) {}

std::optional<Duration> PrefixStrategy::lifetime(std::string_view /*model*/) const {
  const std::optional<Duration> given = view_.status.settings().cache.lifetime;
  return view_.status.profile().is_paged ? given : given.value_or(kDefaultLifetime);
}

PrefixIndex::Warmth PrefixStrategy::warmthOf(const Call& call) const {
  const std::optional<Duration> lasts = lifetime({});
  const MonoTime horizon = lasts ? std::max(horizon_, view_.clock.now - *lasts) : horizon_;
  PrefixIndex::Warmth warmth = view_.index.pathOf(*call.fingerprint)
                                   .warmAfter(view_.endpoint, horizon, view_.cache.horizon());
  // A new system turn that is moved to the top changes all that follows the leading ones.
  if (lastHoistedTurn(call) > warmth.length) {
    warmth.length =
        std::min(warmth.length, call.prompt().lengthThrough(call.request->scan.system_messages, 0));
  }
  return warmth;
}

size_t PrefixStrategy::lastHoistedTurn(const Call& call) const {
  if (!view_.status.profile().may_hoist_system_turns || !call.dialect->isAnthropic() ||
      view_.status.settings().folds_system_turns) {
    return 0;
  }
  const ScannedBody& scan = call.request->scan;
  for (size_t count = scan.layout.messages.size(); count > scan.system_messages; --count) {
    if (scan.layout.messages[count - 1].speaker == MessageLayout::Speaker::System) {
      return call.prompt().lengthThrough(count, 0);
    }
  }
  return 0;
}

Plan PrefixStrategy::plan(const Call& call, const Sharers& sharers) const {
  const Plan plan = planHold(call, sharers);
  const bool pays = holds_.pays(view_.clock.now) &&
                    view_.status.profile().sharing != config::PrefillSharing::WhenIdle;
  if (!plan.holds() || call.route().prewarm.mode == config::GateMode::Always ||
      (pays && !isTrial(sharers))) {
    return plan;
  }
  // If its only sharer is still waiting, this call is the first to compute the prefix.
  const size_t in_prefill =
      std::max({cold_.streamed().nearest(call.shareable()).common,
                cold_.unstreamed().nearest(call.shareable()).common,
                peerOf(call, Role::Warmer).common, peerOf(call, Role::Unseen).common});
  if (pays && in_prefill < plan.length) {
    return plan;
  }
  return {step::Pass{Verdict::NoGain}, in_prefill >= plan.length ? plan.length : 0};
}

// A failed trial costs one extra prefill, so trials run only where prefills are not billed.
bool PrefixStrategy::isTrial(const Sharers& sharers) const {
  return view_.status.profile().sharing == config::PrefillSharing::Unknown &&
         !view_.status.isMetered() && sharers.has_permit && holds_.isTrialDue();
}

Plan PrefixStrategy::planHold(const Call& call, const Sharers& sharers) const {
  const size_t min = call.min_shared;
  const size_t warm = std::max(warmthOf(call).length, call.attempt.warmed_to);
  const Plan pass =
      Plan::pass(warm + kBlockBytes > min && warm > 0 ? Verdict::Warm : Verdict::Lone);
  const Prefix shareable = call.shareable();
  const size_t floor = std::max(warm + min, sharers.shortest);
  if (shareable.length < floor) {
    return pass;
  }

  const Patience patience(call, warm, view_);
  const auto if_allowed = [&](const auto& other, size_t common) {
    return patience.allows(other) ? common : 0;
  };
  const Leases::Match peer = peerOf(call, Role::Warmer);
  if (const auto wait = planWaitForWarmer(
          call, peer, cold_.streamed().mostUsable(shareable, floor, if_allowed),
          sharers.warmers.joinable().mostUsable(shareable, floor, if_allowed), floor, patience)) {
    return *wait;
  }
  const auto unstreamed =
      cold_.unstreamed().mostUsable(shareable, floor, [&](const Call& other, size_t common) {
        return patience.endsSoon(other.length(), other.attempt.sent_at) ? common : 0;
      });
  if (view_.status.isMetered() && unstreamed.common >= floor) {
    if (const std::optional<Plan> wait = planTimedWait(call, unstreamed, view_)) {
      return *wait;
    }
  }
  const Leases::Match unseen = peerOf(call, Role::Unseen);
  if (view_.status.isMetered() && unseen.common >= floor &&
      patience.endsSoon(unseen.lease->began.prompt->length(), unseen.lease->heard_at)) {
    if (const std::optional<Plan> wait = planTimedWait(call, unseen, view_)) {
      return *wait;
    }
  }
  // A streamed call needs no pre-warm: once it is sent, its sharers follow it. But if one lead has
  // stayed silent, so would the next.
  const auto lead = cold_.streamed().nearest(shareable);
  const size_t overdue =
      lead.owner != nullptr && patience.timeLeft(*lead.owner) <= Duration::zero() ? lead.common : 0;
  const size_t shared =
      call.attempt.shows_prefill
          ? overdue
          : std::max({sharers.waiter.common, unstreamed.common, unseen.common, overdue});
  // Cut first: a pre-warm that came out too short to join would be sent again by each sharer.
  const size_t wanted = call.prompt().cutAt(std::max(shared, sharers.declared));
  if (wanted >= floor) {
    return Plan{step::Prewarm{}, wanted};
  }
  const bool passes_warmer = std::max({lead.common, sharers.warmer.common, peer.common}) >= floor;
  return passes_warmer ? Plan::pass(Verdict::NoGain) : pass;
}

Duration PrefixStrategy::warmingTime(size_t length) const {
  return view_.rates.prefillTime(length) + releaseDelay();
}

std::optional<SlotCopy> PrefixStrategy::onCallSent(Call& call) {
  if (call.length() < call.min_shared || call.route().prewarm.mode == config::GateMode::Off) {
    return std::nullopt;
  }
  if (call.attempt.unheld_share > 0 && holds_.pays(view_.clock.now)) {
    holds_.onTrial();
  }
  const PrefixIndex::Warmth warmth = warmthOf(call);
  call.attempt.expected_warm = warmth.length;
  call.attempt.warm_last_used = warmth.last_used;
  if (call.length() >= warmth.length + call.min_shared) {
    cold_.insert(call);
  }
  return std::nullopt;
}

void PrefixStrategy::onCallPrefilled(Call& call) {
  if (call.attempt.cold_position && call.attempt.shows_prefill && call.attempt.unheld_share == 0 &&
      lastHoistedTurn(call) == 0) {
    view_.rates.learnPrefill(call.length() - call.attempt.expected_warm,
                             view_.clock.now - call.attempt.sent_at);
  }
  cold_.erase(call);
}

std::optional<Renewable> PrefixStrategy::renewableOf(const Call& answered) const {
  const std::optional<Duration> lasts = lifetime({});
  return lasts ? std::optional(Renewable{.length = answered.request->shareable, .lifetime = *lasts})
               : std::nullopt;
}

void PrefixStrategy::onCallGone(Call& call, const Reply* reply) {
  cold_.erase(call);
  if (reply == nullptr) {
    return;
  }
  if (call.attempt.expected_warm >= call.min_shared) {
    learnFromMiss(call, reply->cost.usage);
  }
  const size_t shared = std::max(call.attempt.unheld_share, call.attempt.warmed_to);
  const std::optional<bool> hit = shared > 0 ? wasHit(call, shared, *reply) : std::nullopt;
  if (hit && call.attempt.unheld_share > 0) {
    holds_.onUnheld(*hit);
  } else if (hit) {
    holds_.onHeld(call.attempt.warmed_by, *hit, view_.clock.now);
  }
}

std::optional<bool> PrefixStrategy::wasHit(const Call& call, size_t shared,
                                           const Reply& reply) const {
  const size_t warm_before =
      call.attempt.unheld_share > 0 ? std::min(call.attempt.expected_warm, shared) : 0;
  if (const std::optional<size_t> cached = cachedBytes(call, reply.cost.usage)) {
    return *cached >= (warm_before + shared) / 2;
  }
  if (view_.status.isMetered() && reply.cost.usage.input_tokens) {
    return false; // A provider that bills a hit at a discount counts it.
  }
  // Timing cannot show what was billed, nor a hit on a small part of the prompt.
  if (view_.status.isMetered() || !call.attempt.share.turn || !view_.rates.hasMeasuredPrefill() ||
      2 * (shared - warm_before) < call.length() - warm_before) {
    return std::nullopt;
  }
  const Duration cold = view_.rates.prefillTime(call.length() - warm_before);
  const Duration spared = view_.rates.prefillTime(shared - warm_before);
  if (*call.attempt.share.turn < cold - spared / 2 &&
      call.attempt.share.answered_at - call.attempt.sent_at < cold + spared / 2) {
    return true;
  }
  return *call.attempt.share.turn > cold - spared / 4 && cold > kShortestTimedPrefill
             ? std::optional(false)
             : std::nullopt;
}

void PrefixStrategy::learnFromMiss(const Call& call, const journal::Usage& usage) {
  const std::optional<size_t> cached = cachedBytes(call, usage);
  if (cached && *cached < call.attempt.expected_warm / 2) {
    view_.index.recordCold(*call.fingerprint, *cached, view_.endpoint);
    // A cache that dropped this prefix has dropped whatever was used before it, too.
    horizon_ = std::max(horizon_, call.attempt.warm_last_used);
  }
}

std::optional<SlotCopy> PrefixStrategy::onPrewarmEnded(const Warmer& prewarm, const Reply* reply) {
  if (reply != nullptr && reply->cost.usage.cache_read_tokens.value_or(0) == 0) {
    view_.rates.learnPrefill(prewarm.length, view_.clock.now - prewarm.started_at);
  }
  return std::nullopt;
}

} // namespace warmgate::router
