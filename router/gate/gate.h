#pragma once

#include "router/gate/warmer_jobs.h"

namespace warmgate::router {

// Decides whether a call waits at one endpoint, and for which warmer. The strategy says what would
// pay. The gate adds the limits on waiting, and tells its parts what becomes of each call.
class Gate {
public:
  Gate(const EndpointView& view, TimerQueue& timers, WaitRegistry& waits, Counters& counters);

  // The new strategy knows nothing of the old one's warmers, so their waiters are released.
  void replaceStrategy(std::unique_ptr<WarmingStrategy> strategy);
  const CurrentStrategy& strategy() const { return strategy_; }

  // It never holds a call beyond the limits on waiting.
  Plan plan(Call& call, bool has_permit);
  // The call, and one that the plan withdraws, must be unassigned.
  void hold(Call& call, const Plan& plan);
  // The longest part of a prefix that a warmer or a waiting call shares.
  size_t awaits(Prefix prefix, const Call* except) const;

  void onCallSent(Call& call);
  // Returns the cache entry that the call has used, if its route wants that renewed.
  std::optional<Renewable> onCallPrefilled(Call& call);
  // A call that was sent has ended or is withdrawn.
  void onCallGone(Call& call, const Outcome& outcome);
  void onHeldCallGone(Call& call, bool client_left);
  void onHoldExpired(Call& call);
  // For any warmer but a request for a lease.
  void onWarmerDeadline(WarmerId id);
  // Lets go the calls whose prefix another request than their warmer has made warm.
  void releaseWarm();

  Warmers warmers;
  Holds holds;
  LeaseClient leases;
  WarmerJobs jobs;

private:
  // Applies `PrewarmPolicy`, which may veto a planned pre-warm or give it a quorum.
  Plan vet(const Call& call, Plan plan) const;
  Warmer& warmerFor(Call& call, const Plan& plan);
  Warmer& leadBy(const step::Follow& step);

  const EndpointView& view_;
  const WaitRegistry& waits_;
  CurrentStrategy strategy_;
};

} // namespace warmgate::router
