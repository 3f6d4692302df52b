#include "gateway/call/routing.h"

#include <algorithm>

#include <fmt/core.h>

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxQuotedTroubles = 3;
constexpr size_t kMaxQuotedBytes = 200;

// The first of the route's endpoints, fallbacks included, whose settings match.
template <typename Matches>
std::optional<router::EndpointId> findIn(const config::Route& route, const Setup& setup,
                                         Matches matches) {
  for (const router::EndpointId id : route.endpoints) {
    if (matches(setup.site(id).settings)) {
      return id;
    }
  }
  for (const config::Fallback& fallback : route.fallback) {
    if (matches(setup.site(fallback.endpoint).settings)) {
      return fallback.endpoint;
    }
  }
  return std::nullopt;
}

// Absent if it is not known. Another key's response is as good as none.
Result<std::optional<router::Hash>, Refusal> holderOf(std::string_view id, const Inbound& request,
                                                      Services& services) {
  const auto holder = id.empty() ? std::nullopt : services.stored.find(services.hasher.of(id));
  if (holder && holder->key != services.hasher.of(request.keyName())) {
    return fail(Refusal{Code::NotFound, "this key has stored no response with that id"});
  }
  return holder ? std::optional(holder->endpoint) : std::nullopt;
}

bool mayUse(const KeyRing::Key* key, const config::Route& route) {
  return key == nullptr || key->settings.allows(route.model) ||
         std::ranges::any_of(key->settings.models,
                             [&route](auto& model) { return route.matches(model); });
}

// With no model to go by, an id that is not known can be looked for only if there is one place.
Result<Destination, Refusal> destinationOfFetch(const Inbound& request, Services& services) {
  const Setup& setup = request.setup();
  const auto holder = holderOf(request.stored_id, request, services);
  if (!holder) {
    return fail(holder.error());
  }
  std::optional<Destination> found;
  for (const config::Route& route : setup.routes) {
    for (const router::EndpointId id : route.allEndpoints()) {
      const config::Endpoint& endpoint = setup.site(id).settings;
      if (*holder && **holder == services.hasher.of(endpoint.name)) {
        return Destination{&route, id};
      }
      if (*holder || !mayUse(request.key, route) || !router::serves(endpoint.engine, request.api) ||
          (found && found->pinned == id)) {
        continue;
      }
      if (std::exchange(found, Destination{&route, id})) {
        return fail(Refusal{Code::NotFound, "Warmgate does not know which endpoint holds that id"});
      }
    }
  }
  if (!found) {
    return fail(Refusal{Code::NotFound, "no endpoint that holds that id is in a route"});
  }
  return *found;
}

} // namespace

Result<Destination, Refusal> destinationOf(const Inbound& request, Services& services) {
  if (request.api == router::Api::Stored) {
    return destinationOfFetch(request, services);
  }
  const Setup& setup = request.setup();
  const std::string& model = request.scan.model;
  const std::string_view path = request.path().substr(0, kMaxQuotedBytes);
  if (model.empty()) {
    return fail(Refusal{Code::NotFound,
                        fmt::format("Warmgate serves POST {} only if it names a `model`", path)});
  }
  if (request.key != nullptr && !request.key->settings.allows(model)) {
    return fail(Refusal{Code::Forbidden, fmt::format("the key {} may not use the model \"{}\"",
                                                     request.keyName(), model)});
  }
  const config::Route* route = setup.findRoute(model);
  if (route == nullptr) {
    return fail(
        Refusal{Code::ModelNotFound, fmt::format("no route serves the model \"{}\"", model)});
  }
  if (!findIn(*route, setup,
              [&](const auto& at) { return router::serves(at.engine, request.api); })) {
    return fail(
        Refusal{Code::NotFound, fmt::format("no endpoint of the model \"{}\" serves {}, and "
                                            "Warmgate does not translate between APIs",
                                            model, path)});
  }
  return holderOf(request.scan.continues, request, services).map([&](auto holder) {
    const auto holds = [&](const auto& at) { return *holder == services.hasher.of(at.name); };
    return Destination{route, holder ? findIn(*route, setup, holds) : std::nullopt};
  });
}

router::Scope scopeOf(const Inbound& request, const Setup& setup, const config::Route& route,
                      const router::Hasher& hasher) {
  const RouteTraits& traits = setup.traitsOf(route);
  router::Scope scope{.model = router::upstreamModel(route, request), .hosted = traits.is_hosted};
  if (request.key == nullptr && traits.lacks_api_key) {
    scope.credential = request.credential(hasher);
  } else if (request.key != nullptr && !route.prewarm.shared_by_keys) {
    scope.tenant = hasher.of(request.keyName());
  }
  return scope;
}

router::Claim claimOf(const Inbound& request, const router::Hasher& hasher) {
  if (request.key == nullptr) {
    return {};
  }
  const config::ClientKey& key = request.key->settings;
  return {hasher.of(key.name), key.priority, key.max_wait};
}

Refusal explain(const router::Orders& orders, const LiveSetup& setup, const config::Route& route) {
  Refusal refusal{orders.refusal, std::string(info(orders.refusal).meaning),
                  orders.come_back_after};
  const bool found_none_up = orders.waits[static_cast<size_t>(Code::EngineUnavailable)] > 0;
  if (orders.refusal == Code::EngineUnavailable ||
      (orders.refusal == Code::QueueTimeout && found_none_up)) {
    size_t quoted = 0;
    for (const router::EndpointId id : route.allEndpoints()) {
      const auto site = setup.site(id);
      const std::string trouble = site->vitals->trouble();
      if (!trouble.empty() && ++quoted <= kMaxQuotedTroubles) {
        refusal.message += fmt::format("; {}: {}", site->settings.name, trouble);
      }
    }
  } else if (orders.come_back_after > Duration::zero()) {
    refusal.message += "; it has asked for a pause of " + describeDuration(orders.come_back_after);
  }
  return refusal;
}

} // namespace warmgate::gateway
