#pragma once

#include <unordered_map>

#include "router/fleet/role_balancer.h"

namespace warmgate::router {

// Tells the cluster how things stand at this gateway.
class Announcer {
public:
  Announcer(Outbox& outbox, const Leases& leases, const std::unordered_map<CallId, Call>& calls,
            const Endpoints& endpoints, const Membership& membership, const RoleBalancer& roles)
      : outbox_(outbox), leases_(leases), calls_(calls), endpoints_(endpoints),
        membership_(membership), roles_(roles) {}

  // Those that have been published, and then the loads that have changed.
  std::vector<PeerEvent> takeEvents();
  void repeatLoads();
  void repeatLeases(PeerId self);

private:
  bool choosesRoleOf(const Endpoint& endpoint) const {
    return roles_.decides() && endpoint.status.hasAutomaticRole() && !endpoint.status.isRetired();
  }

  Outbox& outbox_;
  const Leases& leases_;
  const std::unordered_map<CallId, Call>& calls_;
  const Endpoints& endpoints_;
  const Membership& membership_;
  const RoleBalancer& roles_;
};

} // namespace warmgate::router
