#pragma once

#include "router/endpoint/membership.h"
#include "router/placement/scheduler.h"

namespace warmgate::router {

// Applies the cluster's events to this gateway's own leases, estimates and gates.
class PeerListener {
public:
  PeerListener(const Clock& clock, Leases& leases, const Endpoints& endpoints,
               const Membership& membership, Admission& admission, Scheduler& scheduler)
      : clock_(clock), leases_(leases), endpoints_(endpoints), membership_(membership),
        admission_(admission), scheduler_(scheduler) {}

  void onBegan(const Peer& peer, const PeerEvent& event);
  void onEnded(const Peer& peer, WarmerId id, journal::Ending ending);

private:
  const Clock& clock_;
  Leases& leases_;
  const Endpoints& endpoints_;
  const Membership& membership_;
  Admission& admission_;
  Scheduler& scheduler_;
};

} // namespace warmgate::router
