#include "gateway/request/routing.h"

#include <algorithm>

#include <fmt/core.h>

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxQuotedTroubles = 3;
constexpr size_t kMaxQuotedBytes = 200;

// The first of the route's endpoints, fallbacks included, whose settings match.
template <typename Matches>
std::optional<router::EndpointId> findIn(const config::Route& route, const ConfigSnapshot& setup,
                                         Matches matches) {
  for (const router::EndpointId id : route.endpoints) {
    if (matches(setup.host(id).settings)) {
      return id;
    }
  }
  for (const config::Fallback& fallback : route.fallback) {
    if (matches(setup.host(fallback.endpoint).settings)) {
      return fallback.endpoint;
    }
  }
  return std::nullopt;
}

// The name of the endpoint that holds the stored state, or nothing if that is not known. Another
// key's id is as good as none, and with keys so is one that has no known owner.
Result<std::string_view, Refusal> holderOf(const OwnerLookup* stored, const ClientRequest& request) {
  std::string_view holder;
  for (size_t i = 0; stored != nullptr && i < stored->owners.size(); ++i) {
    const std::optional<Owner>& owner = stored->owners[i];
    const size_t of_path = request.stored_id.empty() ? 0 : 1;
    const bool needs_owner = i < of_path || !request.scan.references[i - of_path].may_be_unstored;
    if (owner ? owner->key != request.keyName() : request.key != nullptr && needs_owner) {
      return fail(Refusal{Code::NotFound, "this key has stored nothing under that id"});
    }
    if (owner && holder.empty()) {
      holder = owner->endpoint;
    }
  }
  return holder;
}

Result<void, Refusal> checkModels(const ClientRequest& request) {
  if (request.key == nullptr) {
    return {};
  }
  const config::ClientKey& key = request.key->settings;
  const auto refuse = [&key](std::string_view what) {
    return fail(Refusal{Code::Forbidden, fmt::format("the key {} may not use {}", key.name, what)});
  };
  const auto is_barred = [&key](const std::string& model) { return !key.allows(model); };
  const std::vector<std::string>& others = request.scan.other_models;
  const auto other = std::ranges::find_if(others, is_barred);
  if (!is_barred(request.scan.model) && other == others.end()) {
    return {};
  }
  const std::string& model = is_barred(request.scan.model) ? request.scan.model : *other;
  return refuse(model.empty() ? "a model or adapter that the request does not spell out"
                              : fmt::format("the model \"{}\"", model));
}

bool mayUse(const Authenticator::Key* key, const config::Route& route) {
  return key == nullptr || key->settings.allows(route.model) ||
         std::ranges::any_of(key->settings.models,
                             [&route](auto& model) { return route.matches(model); });
}

// With no model to go by, an id that is not known can be looked for only if there is one place. A
// new conversation goes to OpenAI, or else to that one place.
Result<Destination, Refusal> destinationOfStored(const ClientRequest& request, std::string_view holder) {
  const ConfigSnapshot& setup = request.setup();
  std::optional<Destination> found;
  bool is_ambiguous = false;
  for (const config::Route& route : setup.routes) {
    for (const router::EndpointId id : route.allEndpoints()) {
      const config::Endpoint& endpoint = setup.host(id).settings;
      const bool is_usable = holder.empty() && mayUse(request.key, route) &&
                             router::serves(endpoint.engine, request.api);
      if (endpoint.name == holder || (is_usable && request.stored_id.empty() &&
                                      endpoint.engine == config::EngineKind::OpenAi)) {
        return Destination{&route, id};
      }
      if (is_usable) {
        is_ambiguous = is_ambiguous || (found && found->pinned != id);
        found = found.value_or(Destination{&route, id});
      }
    }
  }
  if (is_ambiguous) {
    return fail(
        Refusal{Code::NotFound, request.stored_id.empty()
                                    ? "no endpoint is known to keep conversations"
                                    : "Warmgate does not know which endpoint holds that id"});
  }
  if (!found) {
    return fail(Refusal{Code::NotFound, "no endpoint that holds that id is in a route"});
  }
  return *found;
}

} // namespace

Result<Destination, Refusal> destinationOf(const ClientRequest& request, const OwnerLookup* stored) {
  const auto holder = holderOf(stored, request);
  if (request.api == router::Api::Stored) {
    return holder.and_then([&](auto name) { return destinationOfStored(request, name); });
  }
  const ConfigSnapshot& setup = request.setup();
  const std::string& model = request.scan.model;
  const std::string_view path = request.path().substr(0, kMaxQuotedBytes);
  if (model.empty()) {
    return fail(Refusal{Code::NotFound,
                        fmt::format("Warmgate serves POST {} only if it names a `model`", path)});
  }
  if (const auto allowed = checkModels(request); !allowed) {
    return fail(allowed.error());
  }
  const config::Route* route = setup.findRoute(model);
  if (route == nullptr) {
    return fail(
        Refusal{Code::ModelNotFound, fmt::format("no route serves the model \"{}\"", model)});
  }
  const auto serves = [&request](const config::Endpoint& at) {
    return router::serves(at.engine, request.api) &&
           (request.listed_path.empty() || at.listsPath(request.listed_path));
  };
  if (!findIn(*route, setup, serves)) {
    return fail(
        Refusal{Code::NotFound,
                fmt::format("no endpoint of the model \"{}\" serves {}{}", model, path,
                            request.listed_path.empty()
                                ? ", and Warmgate does not translate between APIs"
                                : ": it is no inference path, and is not in their `paths`")});
  }
  return holder.map([&](std::string_view name) {
    const auto holds = [&](const auto& at) { return at.name == name && serves(at); };
    return Destination{route, name.empty() ? std::nullopt : findIn(*route, setup, holds)};
  });
}

router::Scope scopeOf(const ClientRequest& request, const ConfigSnapshot& setup, const config::Route& route,
                      const router::Hasher& hasher) {
  const RouteTraits& traits = setup.traitsOf(route);
  router::Scope scope{.model = router::upstreamModel(route, request),
                      .hosted = traits.is_hosted,
                      .prefers_provider = traits.prefers_provider};
  if (traits.forwards_credential) {
    scope.credential = request.credential(hasher);
  } else if (!route.prewarm.shared_by_keys) {
    scope.tenant =
        request.key != nullptr ? hasher.of(request.keyName()) : request.credential(hasher);
  }
  return scope;
}

router::QosClass qosOf(const ClientRequest& request, const router::Hasher& hasher) {
  if (request.key == nullptr) {
    return {};
  }
  const config::ClientKey& key = request.key->settings;
  return {hasher.of(key.name), key.priority, key.max_wait};
}

Refusal explain(const router::Decision& decision, const LiveConfig& setup, const config::Route& route) {
  Refusal refusal{decision.refusal, std::string(info(decision.refusal).meaning),
                  decision.come_back_after};
  const bool found_none_up = decision.waits[static_cast<size_t>(Code::EngineUnavailable)] > 0;
  if (decision.refusal == Code::EngineUnavailable ||
      (decision.refusal == Code::QueueTimeout && found_none_up)) {
    size_t quoted = 0;
    for (const router::EndpointId id : route.allEndpoints()) {
      const auto host = setup.host(id);
      const std::string trouble = host->status->trouble();
      if (!trouble.empty() && ++quoted <= kMaxQuotedTroubles) {
        refusal.message += fmt::format("; {}: {}", host->settings.name, trouble);
      }
    }
  } else if (decision.come_back_after > Duration::zero()) {
    refusal.message += "; it has asked for a pause of " + describeDuration(decision.come_back_after);
  }
  return refusal;
}

} // namespace warmgate::gateway
