#pragma once

#include "router/endpoint/membership.h"
#include "router/placement/scheduler.h"

namespace warmgate::router {

// Applies the cluster's events to this gateway's own leases, estimates and gates.
class PeerListener {
public:
  PeerListener(const Clock& clock, Leases& leases, const Endpoints& endpoints,
               const Membership& membership, Lifecycle& lifecycle, Admission& admission,
               Scheduler& scheduler)
      : clock_(clock), leases_(leases), endpoints_(endpoints), membership_(membership),
        lifecycle_(lifecycle), admission_(admission), scheduler_(scheduler) {}

  void onBegan(const Peer& peer, const PeerEvent& event);
  void onEnded(const Peer& peer, const PeerEvent& event);
  void onFinished(const Peer& peer, const PeerEvent& event);
  void onLoad(const Peer& peer, const PeerEvent& event);
  // Drops the loads that have not been repeated, as when a peer no longer has that endpoint.
  void expireLoads();
  // It has fallen silent, so its leases expire and its permits are free.
  void forget(PeerId peer);

private:
  void setLoad(Endpoint& endpoint, PeerId peer, const GatewayLoad& load);

  const Clock& clock_;
  Leases& leases_;
  const Endpoints& endpoints_;
  const Membership& membership_;
  Lifecycle& lifecycle_;
  Admission& admission_;
  Scheduler& scheduler_;
  // The peers' calls that are past their prefills, with their endpoints' salts.
  std::map<std::pair<PeerId, WarmerId>, std::pair<uint64_t, std::shared_ptr<const Fingerprint>>>
      decoding_;
};

} // namespace warmgate::router
