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

PromptSet<Call>& ColdCalls::setOf(const Call& call) {
  return call.attempt.shows_prefill ? streamed_ : unstreamed_;
}

void ColdCalls::erase(Call& call) {
  if (call.attempt.cold_position) {
    setOf(call).erase(call.attempt.cold_position);
  }
}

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

std::optional<Plan> planAwaitPeer(const Call& call, Leases::Match peer, size_t local,
                                  size_t floor) {
  if (peer.common < (local >= floor ? local + call.min_shared : floor)) {
    return std::nullopt;
  }
  return Plan{step::AwaitPeer{peer.lease}, peer.common};
}

} // namespace warmgate::router
