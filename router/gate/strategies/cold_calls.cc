#include "router/gate/strategies/cold_calls.h"

namespace warmgate::router {
namespace {

// For the network and the provider's own queue.
constexpr Duration kPrefillSlack = std::chrono::seconds(1);

Duration patienceFor(const Call& waiter, MonoTime sent_at, size_t cold_bytes,
                     const EndpointView& site) {
  const MonoTime prefilled_at = sent_at + kPrefillSlack + site.rates.prefillTime(cold_bytes);
  return std::min(prefilled_at - site.context.now,
                  waiter.route->prewarm.hold_max.value_or(Duration::max()) / 2);
}

} // namespace

PromptSet<Call>& ColdCalls::setOf(const Call& call) {
  return call.shows_prefill ? streamed_ : unstreamed_;
}

void ColdCalls::erase(Call& call) {
  if (call.cold_seat) {
    setOf(call).erase(call.cold_seat);
  }
}

std::optional<MonoTime> ColdCalls::unseenSince(const Call& call, size_t length,
                                               const EndpointView& site) const {
  if (const Match own = unstreamed_.nearest(call.shareable());
      own.owner != nullptr && own.common >= length) {
    return own.owner->sent_at;
  }
  // A lease has only whole blocks.
  const Leases::Match peer = site.context.leases.ofPeer(call, site.endpoint, PeerEvent::Role::Unseen);
  return peer.lease != nullptr && peer.common + kBlockBytes > length
             ? std::optional(peer.lease->heard_at)
             : std::nullopt;
}

std::optional<Plan> planPatience(const Call& call, ColdCalls::Match first, const EndpointView& site) {
  const Call& other = *first.owner;
  const Duration timeout =
      patienceFor(call, other.sent_at, other.length() - other.expected_warm, site);
  if (other.outlasted_waiters || timeout <= Duration::zero()) {
    return std::nullopt;
  }
  return Plan{.step = Plan::Step::Follow,
              .length = first.common,
              .other = first.owner,
              .timeout = timeout};
}

std::optional<Plan> planPatience(const Call& call, Leases::Match first, const EndpointView& site) {
  const Lease& lease = *first.lease;
  const Duration timeout = patienceFor(
      call, lease.heard_at, lease.began.prompt->length() - lease.cached_before.value_or(0), site);
  if (lease.patience_ends <= site.context.now || timeout <= Duration::zero()) {
    return std::nullopt;
  }
  return Plan{.step = Plan::Step::AwaitPeer,
              .length = first.common,
              .timeout = timeout,
              .lease = first.lease};
}

std::optional<Plan> planAwaitPeer(const Call& call, Leases::Match peer, size_t local,
                                  size_t floor) {
  if (peer.common < (local >= floor ? local + call.min_shared : floor)) {
    return std::nullopt;
  }
  return Plan{.step = Plan::Step::AwaitPeer, .length = peer.common, .lease = peer.lease};
}

} // namespace warmgate::router
