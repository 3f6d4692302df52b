#pragma once

#include "router/gate/strategy.h"

namespace warmgate::router {

// The calls that are computing a long cold prompt at one endpoint. A streamed one shows when its
// prefill ends, and an unstreamed one does not.
class ColdCalls {
public:
  using Match = PromptSet<Call>::Match;

  void insert(Call& call) { call.attempt.cold_position = setOf(call).insert(call.whole(), call); }
  void erase(Call& call);
  const PromptSet<Call>& streamed() const { return streamed_; }
  const PromptSet<Call>& unstreamed() const { return unstreamed_; }
  // As `WarmingStrategy::unseenSince`, other gateways' calls included.
  std::optional<MonoTime> unseenSince(const Call& call, size_t length,
                                      const EndpointView& view) const;

private:
  PromptSet<Call>& setOf(const Call& call);

  PromptSet<Call> streamed_;
  PromptSet<Call> unstreamed_;
};

// Where a second cold copy costs money, sharers give an unstreamed call the time that its prefill
// should take. If it has not ended by then, their pre-warm should find the prefix cached.
std::optional<Plan> planTimedWait(const Call& call, ColdCalls::Match first,
                                  const EndpointView& view);
// The same for another gateway's call.
std::optional<Plan> planTimedWait(const Call& call, Leases::Match first, const EndpointView& view);

// Another gateway's warmer, if it covers enough more than the `local` bytes that one here does.
std::optional<Plan> planAwaitPeer(const Call& call, Leases::Match peer, size_t local, size_t floor);

} // namespace warmgate::router
