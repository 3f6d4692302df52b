#include "router/endpoint/membership.h"

#include <algorithm>

#include "config/roles.h"

namespace warmgate::router {

void Fleet::configure(const config::Config& config, std::span<const EndpointId> ids) {
  std::vector<Endpoint::Uses> uses(ids.size(), {.is_shared = config.cluster.has_value()});
  for (const config::Route& route : config.routes) {
    for (const size_t position : route.allEndpoints()) {
      uses[position].gate |= route.prewarm.mode != config::GateMode::Off;
      ++uses[position].routes;
      uses[position].renew |= route.prewarm.renew;
    }
  }
  removed_.insert(removed_.end(), configured_.begin(), configured_.end());
  configured_.assign(ids.begin(), ids.end());
  by_salt_.clear();
  for (size_t position = 0; position < ids.size(); ++position) {
    const EndpointId id = ids[position];
    std::erase(removed_, id);
    endpoints_.resize(std::max(endpoints_.size(), id + 1));
    if (!endpoints_[id]) {
      endpoints_[id] = std::make_unique<Endpoint>(id, context_, room_);
    }
    endpoints_[id]->configure(config.endpoints[position], uses[position]);
    by_salt_[endpoints_[id]->salt()] = id;
    has_had_roles_ = has_had_roles_ || endpoints_[id]->role() != config::Role::Both;
  }
  routes_.clear();
  for (const config::Route& route : config.routes) {
    routes_.push_back(route.withEndpointIds(ids));
  }
  restoreRolesThatRoutesNeed();
  for (const EndpointId id : configured_) {
    // The calls of one with a new role must be placed again before any is let in.
    if (std::ranges::count(context_.displacing, id) == 0) {
      endpoints_[id]->advance();
    }
  }
  for (const EndpointId id : removed_) {
    endpoints_[id]->retire();
    endpoints_[id]->advance();
  }
}

// The config's own roles have been checked, but not together with those that an operator has set.
void Fleet::restoreRolesThatRoutesNeed() {
  const auto lacks_one = [this](const config::Route& route) {
    return !config::checkRoles(route, [this](EndpointId id) { return endpoints_[id]->role(); });
  };
  if (has_had_roles_ && std::ranges::any_of(routes_, lacks_one)) {
    for (const EndpointId id : configured_) {
      Endpoint& endpoint = *endpoints_[id];
      if (endpoint.role() != endpoint.configuredRole()) {
        endpoint.setRole(endpoint.configuredRole());
        context_.effects.push_back(
            {.kind = Effect::Kind::Advise,
             .endpoint = id,
             .advice = "it has the config's role again, since a route would otherwise lack one"});
      }
    }
  }
}

Result<void> Fleet::setRole(EndpointId id, config::Role role) {
  if (role != config::Role::Both && !config::canHandOff(endpoints_[id]->engine())) {
    return fail(std::string("roles are for vLLM and SGLang, and this is ")
                    .append(name(endpoints_[id]->engine())));
  }
  const auto role_of = [&](EndpointId at) { return at == id ? role : endpoints_[at]->role(); };
  for (const config::Route& route : routes_) {
    if (auto staffed = config::checkRoles(route, role_of); !staffed) {
      return staffed;
    }
  }
  has_had_roles_ = true;
  endpoints_[id]->setRole(role);
  return {};
}

bool Fleet::forget(EndpointId id) {
  if (!endpoints_[id]->isIdle()) {
    return false;
  }
  endpoints_[id].reset();
  std::erase(removed_, id);
  return true;
}

Endpoint* Fleet::find(EndpointId id) const {
  return id < endpoints_.size() ? endpoints_[id].get() : nullptr;
}

Endpoint* Fleet::withSalt(uint64_t salt) const {
  const auto found = by_salt_.find(salt);
  return found != by_salt_.end() ? find(found->second) : nullptr;
}

std::vector<Endpoint*> Fleet::all() const {
  std::vector<Endpoint*> all;
  for (const std::unique_ptr<Endpoint>& endpoint : endpoints_) {
    if (endpoint) {
      all.push_back(endpoint.get());
    }
  }
  return all;
}

std::vector<EndpointLoad> Fleet::load() const {
  std::vector<EndpointLoad> loads;
  for (const EndpointId id : configured_) {
    loads.push_back(endpoints_[id]->load());
  }
  for (const EndpointId id : removed_) {
    EndpointLoad removed = endpoints_[id]->load();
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
