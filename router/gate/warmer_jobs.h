#pragma once

#include <deque>

#include "router/gate/lease_client.h"

namespace warmgate::router {

// The warmers that the gateway runs for one gate: pre-warms and slot copies.
class WarmerJobs {
public:
  WarmerJobs(const EndpointView& view, const CurrentStrategy& strategy, Warmers& warmers,
             Holds& holds, LeaseClient& leases, Counters& counters)
      : view_(view), strategy_(strategy), warmers_(warmers), holds_(holds), leases_(leases),
        counters_(counters) {}

  // Creates a pre-warm, which asks for a permit once it has its quorum of waiters.
  Warmer& planPrewarm(Call& sender, const step::Prewarm& step, size_t length);
  void onWaiterJoined(Warmer& warmer);
  // A pre-warm on its way outlives its waiters' time-outs, since later calls can use it, but not
  // their departures.
  void onWaiterLeft(Warmer& warmer, bool timed_out);
  // Gives a permit to a pre-warm that needs one, unless `queued` has a higher priority.
  bool grantPermit(const Call* queued);
  // It takes a permit at once. Returns 0 if a warmer on its way covers the prefix already,
  // unless it is a probe.
  WarmerId runInBackground(BackgroundPrewarm order);
  // Calls off a pre-warm, and lets its waiters go.
  void cancel(WarmerId id);
  Warmer& orderCopy(SlotCopy copy, CallId sender, WorkerId worker);
  // Releases all waiters, and erases each warmer unless the gateway will still report its end.
  void abandonAll();

  // Absent if it was called off before the gateway came to start it.
  std::optional<PrewarmOrder> beginPrewarm(WarmerId id);
  // Whether the pre-warm's cost was recorded on its sender's wait.
  bool onPrewarmEnded(WarmerId id, const PrewarmResult& result);
  void onCopyEnded(WarmerId id, const SlotCopy& copy);

  size_t prewarmsInFlight() const { return prewarms_in_flight_; }

private:
  void start(Warmer& prewarm);
  void handOverToCopy(Warmer& prewarm, SlotCopy copy);

  const EndpointView& view_;
  const CurrentStrategy& strategy_;
  Warmers& warmers_;
  Holds& holds_;
  LeaseClient& leases_;
  Counters& counters_;
  std::deque<Warmer*> needing_permit_;
  size_t prewarms_in_flight_ = 0;
};

} // namespace warmgate::router
