#include "router/gate/strategies/cold_calls.h"

namespace warmgate::router {
namespace {

// For the network and the provider's own queue.
constexpr Duration kPrefillSlack = std::chrono::seconds(1);

Duration timeoutFor(const Call& waiter, MonoTime sent_at, size_t cold_bytes,
                    const EndpointView& view) {
  const MonoTime prefilled_at = sent_at + kPrefillSlack + view.rates.prefillTime(cold_bytes);
  return std::min(prefilled_at - view.clock.now,
                  waiter.route().prewarm.hold_max.value_or(Duration::max()) / 2);
}

} // namespace

std::optional<MonoTime> ColdCalls::unseenSince(const Call& call, size_t length,
                                               const EndpointView& view) const {
  if (const Match own = unstreamed_.nearest(call.shareable());
      own.owner != nullptr && own.common >= length) {
    return own.owner->attempt.sent_at;
  }
  // A lease has only whole blocks.
  const Leases::Match peer = view.leases.ofPeer(call, view.endpoint, PeerEvent::Role::Unseen);
  return peer.lease != nullptr && peer.common + kBlockBytes > length
             ? std::optional(peer.lease->heard_at)
             : std::nullopt;
}

std::optional<Plan> planTimedWait(const Call& call, ColdCalls::Match first,
                                  const EndpointView& view) {
  const Call& other = *first.owner;
  const Duration timeout =
      timeoutFor(call, other.attempt.sent_at, other.length() - other.attempt.expected_warm, view);
  if (other.attempt.outlasted_waiters || timeout <= Duration::zero()) {
    return std::nullopt;
  }
  return Plan{step::Follow{first.owner, timeout}, first.common};
}

std::optional<Plan> planTimedWait(const Call& call, Leases::Match first, const EndpointView& view) {
  const Lease& lease = *first.lease;
  const Duration timeout = timeoutFor(
      call, lease.heard_at, lease.began.prompt->length() - lease.cached_before.value_or(0), view);
  if (lease.timeout_at <= view.clock.now || timeout <= Duration::zero()) {
    return std::nullopt;
  }
  return Plan{step::AwaitPeer{first.lease, timeout}, first.common};
}

std::optional<Plan> planWaitForWarmer(const Call& call, Leases::Match peer, ColdCalls::Match lead,
                                      PromptSet<Warmer>::Match warmer, size_t floor,
                                      const Patience& patience) {
  const auto enough_to_beat = [&](size_t covered) {
    return covered >= floor ? covered + call.min_shared : floor;
  };
  if (peer.common >= enough_to_beat(std::max(lead.common, warmer.common)) &&
      patience.allows(*peer.lease)) {
    return Plan{step::AwaitPeer{peer.lease, patience.timeLeft(*peer.lease)}, peer.common};
  }
  if (lead.common >= enough_to_beat(warmer.common)) {
    return Plan{step::Follow{lead.owner, patience.timeLeft(*lead.owner)}, lead.common};
  }
  if (warmer.common >= floor) {
    return Plan{step::Join{warmer.owner}, warmer.common};
  }
  return std::nullopt;
}

} // namespace warmgate::router
