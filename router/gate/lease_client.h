#pragma once

#include "router/gate/holds.h"

namespace warmgate::router {

// One gate's part in a cluster: what it tells the other gateways, how it asks for the lease on a
// cold prefix, and how its calls wait for their warmers.
class LeaseClient {
public:
  LeaseClient(const EndpointView& view, const CurrentStrategy& strategy, Warmers& warmers,
              Holds& holds, const WaitRegistry& waits)
      : view_(view), strategy_(strategy), warmers_(warmers), holds_(holds), waits_(waits) {}

  // A plan to ask for a lease first, if another gateway might be about to compute the same prefix.
  std::optional<Plan> planRequest(const Call& call, const Plan& plan, bool has_permit) const;
  Warmer& request(const Call& call, const step::RequestLease& step, size_t length);
  bool isRequesting(WarmerId id) const {
    return warmers_.has(id) && warmers_.at(id).isLeaseRequest();
  }
  // Releases the request's waiters. If it was granted, returns its sender, which now has the lease.
  Call* endRequest(WarmerId id, bool granted);
  Warmer& awaitPeer(const Call& call, const step::AwaitPeer& step);

  void publishSent(Call& call);
  void publishStart(Warmer& prewarm);
  void endLease(Call& call, journal::Ending ending);

private:
  PeerEvent beganOf(WarmerId id, CallId sender, const Request& request, size_t length,
                    PeerEvent::Role role) const;

  const EndpointView& view_;
  const CurrentStrategy& strategy_;
  Warmers& warmers_;
  Holds& holds_;
  const WaitRegistry& waits_;
};

} // namespace warmgate::router
