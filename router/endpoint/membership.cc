#include "router/endpoint/membership.h"

#include <set>
#include <utility>

#include "config/roles.h"

namespace warmgate::router {
namespace {

std::vector<EndpointStatus::Uses> usesOf(const config::Config& config) {
  std::vector<EndpointStatus::Uses> uses(config.endpoints.size(),
                                         {.is_shared = config.cluster.has_value()});
  for (const config::Route& route : config.routes) {
    for (const size_t position : route.allEndpoints()) {
      uses[position].gate |= route.prewarm.mode != config::GateMode::Off;
      uses[position].renew |= route.prewarm.renew;
      ++uses[position].routes;
      if (route.prewarm.warmsDrains()) {
        uses[position].warm_drain =
            std::max(uses[position].warm_drain, route.prewarm.drain.value_or(Duration()));
      }
    }
  }
  return uses;
}

} // namespace

void Membership::dropExpiredPools() {
  std::erase_if(pools_, [](const auto& entry) { return entry.second.config.expired(); });
}

std::span<const std::shared_ptr<Pool>>
Membership::configure(std::shared_ptr<const config::Config> config) {
  dropExpiredPools(); // A new route may have the address of one that is gone.
  config_ = std::move(config);
  is_reloaded_ = true;
  present_.clear();
  for (const config::Route& route : config_->routes) {
    pools_.try_emplace(&route, Pool(route)).first->second.config = config_;
    present_.push_back(poolOf({config_, &route}));
  }
  return present_;
}

void Membership::setMembers(const Members& members) {
  // After a reload that changed nothing, earlier calls go on following discovery.
  for (auto& [route, entry] : pools_) {
    const auto config = entry.config.lock();
    if (config == config_ ||
        (config && !config->digest.empty() && config->digest == config_->digest)) {
      entry.pool.setMembers(members);
    }
  }
  const std::vector<EndpointStatus::Uses> uses = usesOf(*config_);
  const std::vector<EndpointId> earlier = std::exchange(configured_, {});
  // Of a large fleet, discovery changes only a few members at a time.
  std::vector<EndpointId> changed;
  for (size_t position = 0; position < members.size(); ++position) {
    for (const Member& member : members[position]) {
      configured_.push_back(member.id);
      if (configure(member, uses[position], earlier)) {
        changed.push_back(member.id);
      }
    }
  }
  std::vector<EndpointId> sorted = configured_;
  std::ranges::sort(sorted);
  removed_.insert(removed_.end(), earlier.begin(), earlier.end());
  std::erase_if(removed_,
                [&sorted](EndpointId id) { return std::ranges::binary_search(sorted, id); });
  restoreRolesThatRoutesNeed();
  for (const EndpointId id : is_reloaded_ ? configured_ : changed) {
    // An endpoint with a new role admits nothing until its calls have been placed again.
    if (std::ranges::count(endpoints_.displacing, id) == 0) {
      admission_.advance(endpoints_[id]);
    }
  }
  is_reloaded_ = false;
  for (const EndpointId id : removed_) {
    retire(endpoints_[id]);
  }
}

bool Membership::configure(const Member& member, EndpointStatus::Uses uses,
                           std::span<const EndpointId> earlier) {
  Endpoint& endpoint = endpoints_.findOrAdd(member.id);
  EndpointStatus& status = endpoint.status;
  if (!status.isRetired() && status.uses() == uses && status.settings() == member.settings) {
    return false;
  }
  if (is_stopping_) {
    status.stop();
  }
  const bool is_new = status.settings().name.empty();
  if (status.isRetired() && !status.isClosed()) {
    endpoint.moving_since.reset();
  }
  lifecycle_.configure(endpoint, member.settings, uses);
  if (is_new && endpoints_.have_had_roles) {
    inheritRole(endpoint, earlier);
  }
  by_salt_[status.salt()] = member.id;
  return true;
}

void Membership::retire(Endpoint& endpoint) {
  if (!endpoint.status.isRetired()) {
    // A namesake may have taken its place.
    if (const auto named = by_salt_.find(endpoint.status.salt());
        named != by_salt_.end() && named->second == endpoint.id) {
      by_salt_.erase(named);
    }
    lifecycle_.stopServing(endpoint);
    if (!endpoint.status.isClosed()) {
      lifecycle_.beginMoves(endpoint);
    }
    endpoint.status.retire();
  }
  endpoint.warmup.clear();
  if (std::ranges::count(endpoints_.displacing, endpoint.id) == 0) {
    admission_.advance(endpoint);
  }
}

// The role that an operator gave a whole server outlasts a change of its ranks.
void Membership::inheritRole(Endpoint& endpoint, std::span<const EndpointId> earlier) {
  const config::Endpoint& settings = endpoint.status.settings();
  std::set<config::Role> roles;
  for (const EndpointId id : earlier) {
    const config::Endpoint& other = endpoints_[id].status.settings();
    if ((settings.rank || other.rank) && !endpoints_[id].status.hasAutomaticRole() &&
        other.serverName() == settings.serverName() && other.role == settings.role) {
      roles.insert(endpoints_[id].status.role());
    }
  }
  if (roles.size() == 1) {
    lifecycle_.setRole(endpoint, *roles.begin());
  }
}

Result<void> Membership::checkRoles(const std::function<config::Role(EndpointId)>& role_of) const {
  for (const std::shared_ptr<Pool>& pool : present_) {
    config::Route with_ids{.model = pool->route().model, .endpoints = pool->members()};
    for (const Pool::Fallback& fallback : pool->fallbacks()) {
      with_ids.fallback.push_back({fallback.endpoint});
    }
    if (auto staffed = config::checkRoles(with_ids, role_of); !staffed) {
      return staffed;
    }
  }
  return {};
}

// The config's own roles have been checked, but not together with those that an operator has set.
void Membership::restoreRolesThatRoutesNeed() {
  if (!endpoints_.have_had_roles ||
      checkRoles([this](EndpointId id) { return endpoints_[id].status.role(); })) {
    return;
  }
  for (const EndpointId id : configured_) {
    if (const EndpointStatus& status = endpoints_[id].status;
        status.role() != status.settings().role && !status.hasAutomaticRole()) {
      lifecycle_.setRole(endpoints_[id], status.settings().role);
      outbox_.add(effect::Advise{
          id, "it has the config's role again, since a route would otherwise lack one"});
    }
  }
}

Result<void> Membership::setRole(Endpoint& endpoint, config::Role role) {
  const config::EngineProfile& engine = endpoint.status.profile();
  if (role != config::Role::Both && engine.hand_off == config::HandOff::None) {
    return fail(std::string("roles are for vLLM and SGLang, and this is ").append(engine.name));
  }
  return checkRoles(
             [&](EndpointId id) { return id == endpoint.id ? role : endpoints_[id].status.role(); })
      .map([&] { lifecycle_.setRole(endpoint, role); });
}

void Membership::stop() {
  is_stopping_ = true;
  for (Endpoint* endpoint : endpoints_.all()) {
    endpoint->status.stop();
    endpoint->moving_since.reset();
    lifecycle_.stopServing(*endpoint);
  }
}

std::vector<EndpointId> Membership::dropUnused(std::set<EndpointId> in_use) {
  dropExpiredPools();
  if (removed_.empty()) {
    return {};
  }
  for (const auto& [route, entry] : pools_) {
    in_use.insert(entry.pool.all().begin(), entry.pool.all().end());
  }
  std::vector<EndpointId> dropped;
  std::ranges::copy_if(removed_, std::back_inserter(dropped), [&](EndpointId id) {
    return !in_use.contains(id) && endpoints_[id].calls() == 0 &&
           endpoints_[id].gate.warmers.empty() && !endpoints_[id].moving_since;
  });
  for (const EndpointId id : dropped) {
    endpoints_.erase(id);
    std::erase(removed_, id);
  }
  return dropped;
}

std::optional<EndpointId> Membership::findIn(const Pool& pool, std::string_view name) const {
  const auto has_name = [&](EndpointId id) {
    return endpoints_[id].status.settings().name == name;
  };
  const auto found = name.empty() ? pool.all().end() : std::ranges::find_if(pool.all(), has_name);
  return found != pool.all().end() ? std::optional(*found) : std::nullopt;
}

Endpoint* Membership::withSalt(uint64_t salt) const {
  const auto found = by_salt_.find(salt);
  return found != by_salt_.end() ? &endpoints_[found->second] : nullptr;
}

GatewayLoad Membership::loadWithSalt(uint64_t salt) const {
  const Endpoint* present = withSalt(salt);
  GatewayLoad load = present != nullptr ? present->ownLoad() : GatewayLoad();
  for (const EndpointId id : removed_) {
    if (endpoints_[id].status.salt() == salt) {
      load.running += endpoints_[id].ownLoad().running;
      load.decoding += endpoints_[id].load.decoding();
    }
  }
  return load;
}

std::vector<EndpointLoad> Membership::stats() const {
  std::vector<EndpointLoad> loads;
  for (const EndpointId id : configured_) {
    loads.push_back(endpoints_[id].stats());
  }
  for (const EndpointId id : removed_) {
    EndpointLoad removed = endpoints_[id].stats();
    const auto namesake = std::ranges::find(loads, removed.name, &EndpointLoad::name);
    if (namesake != loads.end()) {
      namesake->running += removed.running;
      namesake->waiting += removed.waiting;
      namesake->prewarms += removed.prewarms;
    } else if (removed.running + removed.waiting + removed.prewarms > 0) {
      removed.state = journal::EndpointState::Draining;
      loads.push_back(std::move(removed));
    }
  }
  return loads;
}

} // namespace warmgate::router
