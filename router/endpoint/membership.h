#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "router/endpoint/endpoint.h"

namespace warmgate::router {

// The endpoints, by id. One that a reload has removed stays for the calls that still know it.
class Fleet {
public:
  Fleet(Context& context, WaitRegistry& room) : context_(context), room_(room) {}

  // `ids` has one for each of the config's endpoints.
  void configure(const config::Config& config, std::span<const EndpointId> ids);
  // The error says why a route cannot do without its present role.
  Result<void> setRole(EndpointId id, config::Role role);
  bool hasHadRoles() const { return has_had_roles_; }
  // False while it still has work.
  bool forget(EndpointId id);

  Endpoint& operator[](EndpointId id) const { return *endpoints_[id]; }
  Endpoint* find(EndpointId id) const;
  // Null if the config has none.
  Endpoint* withSalt(uint64_t salt) const;
  std::vector<Endpoint*> all() const;
  // In the config's order, and then the removed ones. Each name stands once.
  std::vector<EndpointLoad> load() const;

private:
  void restoreRolesThatRoutesNeed();

  Context& context_;
  WaitRegistry& room_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::vector<config::Route> routes_; // With ids.
  bool has_had_roles_ = false;
  std::vector<EndpointId> configured_;
  std::vector<EndpointId> removed_;
  std::unordered_map<uint64_t, EndpointId> by_salt_;
};

} // namespace warmgate::router
