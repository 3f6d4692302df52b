#pragma once

#include "router/gate/strategies/patience.h"
#include "router/gate/strategy.h"

namespace warmgate::router {

// The calls that are computing a long cold prompt at one endpoint. A streamed one shows when its
// prefill ends, and an unstreamed one does not.
class ColdCalls {
public:
  using Match = PromptSet<Call>::Match;

  void insert(Call& call) { call.attempt.cold_position = setOf(call).insert(call.whole(), call); }
  void erase(Call& call) { setOf(call).erase(call.attempt.cold_position); }
  const PromptSet<Call>& streamed() const { return streamed_; }
  const PromptSet<Call>& unstreamed() const { return unstreamed_; }
  // As `WarmingStrategy::unseenSince`, other gateways' calls included.
  std::optional<MonoTime> unseenSince(const Call& call, size_t length,
                                      const EndpointView& view) const;

private:
  PromptSet<Call>& setOf(const Call& call) {
    return call.attempt.shows_prefill ? streamed_ : unstreamed_;
  }

  PromptSet<Call> streamed_;
  PromptSet<Call> unstreamed_;
};

// Where a second cold copy costs money, sharers give an unstreamed call the time that its prefill
// should take. If it has not ended by then, their pre-warm should find the prefix cached.
std::optional<Plan> planTimedWait(const Call& call, ColdCalls::Match first,
                                  const EndpointView& view);
// The same for another gateway's call.
std::optional<Plan> planTimedWait(const Call& call, Leases::Match first, const EndpointView& view);

// Picks a warmer that covers at least `floor` bytes. It prefers this gate's own `warmer`, then a
// streamed `lead`, then another gateway's `peer`, unless a later one covers `min_shared` more. The
// call's `patience` must allow the first two.
std::optional<Plan> planWaitForWarmer(const Call& call, Leases::Match peer, ColdCalls::Match lead,
                                      PromptSet<Warmer>::Match warmer, size_t floor,
                                      const Patience& patience);

} // namespace warmgate::router
