#pragma once

#include <unordered_map>

#include "router/endpoint/admission.h"

namespace warmgate::router {

// Which endpoints there are, and which pools they serve. The pools of an earlier config last as
// long as that config does, and an endpoint as long as a pool or a call names it.
class Membership {
public:
  Membership(Outbox& outbox, Endpoints& endpoints, Admission& admission, Lifecycle& lifecycle)
      : outbox_(outbox), endpoints_(endpoints), admission_(admission), lifecycle_(lifecycle) {}

  // Returns the pools of its routes. Their members must be set next.
  std::span<const std::shared_ptr<Pool>> configure(std::shared_ptr<const config::Config> config);
  void setMembers(const Members& members);
  // Drops the idle endpoints that no pool has and that are not `in_use`, and returns their ids.
  std::vector<EndpointId> dropUnused(std::set<EndpointId> in_use);
  // The error says why a route cannot do without the endpoint's present role.
  Result<void> setRole(Endpoint& endpoint, config::Role role);
  // The gateway is shutting down.
  void stop();

  // The result keeps the route's config alive.
  std::shared_ptr<Pool> poolOf(std::shared_ptr<const config::Route> route) {
    Pool* pool = &pools_.at(route.get()).pool;
    return {std::move(route), pool};
  }
  // Those of the present config.
  std::span<const std::shared_ptr<Pool>> pools() const { return present_; }
  std::optional<EndpointId> findIn(const Pool& pool, std::string_view name) const;
  // Null if the present config has none.
  Endpoint* withSalt(uint64_t salt) const;
  // With the calls that still run at its removed namesakes.
  GatewayLoad loadWithSalt(uint64_t salt) const;
  // In the config's order, and then the removed ones. Endpoints with the same name are merged.
  std::vector<EndpointLoad> stats() const;

private:
  struct Entry {
    Pool pool;
    std::weak_ptr<const config::Config> config;
  };

  void dropExpiredPools();
  // Returns whether anything about it has changed.
  bool configure(const Member& member, EndpointStatus::Uses uses,
                 std::span<const EndpointId> earlier);
  void retire(Endpoint& endpoint);
  Result<void> checkRoles(const std::function<config::Role(EndpointId)>& role_of) const;
  void inheritRole(Endpoint& endpoint, std::span<const EndpointId> earlier);
  void restoreRolesThatRoutesNeed();

  Outbox& outbox_;
  Endpoints& endpoints_;
  Admission& admission_;
  Lifecycle& lifecycle_;
  std::unordered_map<const config::Route*, Entry> pools_;
  std::shared_ptr<const config::Config> config_;
  std::vector<std::shared_ptr<Pool>> present_;
  std::vector<EndpointId> configured_;
  std::vector<EndpointId> removed_;
  std::unordered_map<uint64_t, EndpointId> by_salt_;
  bool is_reloaded_ = false; // Since the members were last set.
  bool is_stopping_ = false;
};

} // namespace warmgate::router
