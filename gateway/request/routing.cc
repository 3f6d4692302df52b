#include "gateway/request/routing.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/request/forwarding.h"
#include "gateway/request/variants.h"
#include "router/protocol/reply.h"
#include "router/protocol/translate/translate.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxQuotedTroubles = 3;
constexpr size_t kMaxQuotedBytes = 200;

// The name of the endpoint that holds the stored state, or empty if that is unknown. Another key's
// id is refused as not found. When keys are in use, so is an id with no known owner.
Result<std::string_view, Refusal> holderOf(const OwnerLookup* stored,
                                           const ClientRequest& request) {
  const std::vector<router::Reference>& references = request.parsed.scan.references;
  const size_t of_path = request.stored_id.empty() ? 0 : 1;
  const size_t files = request.tenant().hasKey() ? request.parsed.scan.file_ids.size() : 0;
  std::string_view holder;
  for (size_t i = 0; stored != nullptr && i < stored->owners.size(); ++i) {
    const std::optional<Owner>& owner = stored->owners[i];
    if (i == of_path + references.size() + files) {
      // Sealed state travels with the request, so it is nobody's to protect.
      return owner && holder.empty() ? std::string_view(owner->endpoint) : holder;
    }
    // An uploaded file has no owner, and any file serves all endpoints of its account.
    const bool is_file = i >= of_path + references.size();
    const bool needs_owner = !is_file && (i < of_path || !references[i - of_path].may_be_unstored);
    if (owner ? owner->key != request.keyName() : request.tenant().hasKey() && needs_owner) {
      return fail(Refusal{Code::NotFound, "this key has stored nothing under that id"});
    }
    if (owner && !is_file && holder.empty()) {
      holder = owner->endpoint;
    }
  }
  return holder;
}

Result<void, Refusal> checkModels(const ClientRequest& request, const std::string& named) {
  const config::ClientKey& key = request.tenant().settings;
  const auto is_barred = [&key](const std::string& model) { return !key.allows(model); };
  const std::vector<std::string>& others = request.parsed.scan.other_models;
  const auto other = std::ranges::find_if(others, is_barred);
  if (!is_barred(named) && other == others.end()) {
    return {};
  }
  const std::string& model = is_barred(named) ? named : *other;
  const std::string what = model.empty() ? "a model or adapter that the request does not spell out"
                                         : fmt::format("the model \"{}\"", model);
  return fail(Refusal{Code::Forbidden, fmt::format("the key {} may not use {}", key.name, what)});
}

// Engines need no `model` on their own paths, or to count tokens.
Result<const config::Route*, Refusal> routeOf(const ClientRequest& request, std::string_view path) {
  const config::Config& config = request.snapshot()->config;
  const std::string& model = request.parsed.scan.model;
  const bool is_optional = !path.starts_with("/v1/") || path.ends_with("tokenize") ||
                           config::contains(path, "rerank") || path == "/v1/score";
  if (model.empty() && (!is_optional || config.routes.size() != config.routes[0].sides().size())) {
    return fail(Refusal{Code::NotFound,
                        fmt::format("Warmgate serves POST {} only if it names a `model`", path)});
  }
  if (const auto allowed = checkModels(request, model.empty() ? config.routes[0].model : model);
      !allowed) {
    return fail(allowed.error());
  }
  const config::Route* route = model.empty() ? config.routes.data() : config.findRoute(model);
  if (route == nullptr) {
    return fail(
        Refusal{Code::ModelNotFound, fmt::format("no route serves the model \"{}\"", model)});
  }
  return route;
}

bool mayUse(const Tenant& tenant, const config::Route& route) {
  return tenant.allows(route.model) ||
         std::ranges::any_of(tenant.settings.models,
                             [&route](auto& model) { return route.matches(model); });
}

// These requests name no model, so an unknown id can be routed only if exactly one endpoint could
// hold it. A new conversation goes to OpenAI, or else to that one endpoint.
Result<Destination, Refusal> destinationOfStored(const ClientRequest& request,
                                                 std::string_view holder) {
  const ConfigSnapshot& snapshot = *request.snapshot();
  std::optional<Destination> found;
  std::set<std::string> servers;
  for (const config::Route& route : snapshot.config.routes) {
    for (const auto& host : snapshot.hostsAt(route.allEndpoints())) {
      const config::Endpoint& endpoint = host->settings;
      const config::ApiFamily family = request.parsed.dialect().family;
      const bool is_usable =
          holder.empty() && mayUse(request.tenant(), route) && endpoint.profile().serves(family);
      if (endpoint.isNamed(holder) ||
          (is_usable && request.stored_id.empty() && endpoint.profile().provider == family)) {
        return Destination{&route, endpoint.name};
      }
      if (is_usable) {
        servers.emplace(endpoint.serverName());
        found = found.value_or(Destination{&route, endpoint.name});
      }
    }
  }
  if (servers.size() > 1) {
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

std::string_view whyUnserved(const ClientRequest& request, const config::Route& route) {
  const std::string_view listed = request.parsed.listed_path;
  if (listed.empty()) {
    return !route.translates && router::isTranslatable(request.parsed.api)
               ? ", and its route has `translate: off`"
               : ", which cannot be translated";
  }
  return listed.starts_with("/v1/") ? ": it is no inference path, and is not in their `paths`"
                                    : ": it is for engines of your own";
}

} // namespace

std::shared_ptr<OwnerLookup> ownersToFind(const ClientRequest& request) {
  std::vector<StoredId> ids;
  if (!request.stored_id.empty()) {
    ids.push_back(storedIdOf(request.stored_id));
  }
  for (const router::Reference& reference : request.parsed.scan.references) {
    ids.push_back(storedIdOf(reference.id));
  }
  if (request.tenant().hasKey()) {
    std::ranges::transform(request.parsed.scan.file_ids, std::back_inserter(ids), storedIdOf);
  }
  const ConfigSnapshot& snapshot = *request.snapshot();
  if (const config::Route* route = snapshot.config.findRoute(request.parsed.scan.model);
      route != nullptr && snapshot.traitsOf(*route).has_several_accounts &&
      request.parsed.dialect().isGated()) {
    if (const std::string id = router::lastSealedId(request.parsed.body); !id.empty()) {
      ids.push_back(storedIdOf(id));
    }
  }
  return ids.empty() ? nullptr : std::make_shared<OwnerLookup>(std::move(ids));
}

Result<Destination, Refusal> destinationOf(const ClientRequest& request, const OwnerLookup* stored,
                                           std::string_view session) {
  const auto holder = holderOf(stored, request);
  if (request.parsed.api == router::Api::Stored) {
    return holder.and_then([&](auto name) { return destinationOfStored(request, name); });
  }
  const ConfigSnapshot& snapshot = *request.snapshot();
  const std::string_view path = request.head().path().substr(0, kMaxQuotedBytes);
  const Result<const config::Route*, Refusal> found = routeOf(request, path);
  if (!found) {
    return fail(found.error());
  }
  const config::Route* route = &sideOf(**found, request, session);
  // Stored state keeps a conversation on the side that holds it.
  const auto holds = [&](const config::Route& side) {
    return std::ranges::any_of(snapshot.hostsAt(side.endpoints), [&holder](const auto& host) {
      return host->settings.isNamed(*holder);
    });
  };
  if (route->variant && holder && !holder->empty() && !holds(*route)) {
    const auto side = std::ranges::find_if(route->sides(), holds);
    route = side != route->sides().end() ? &*side : route;
  }
  const std::string& model =
      request.parsed.scan.model.empty() ? route->model : request.parsed.scan.model;
  const router::Api api = request.parsed.api;
  const auto serves = [&](const config::Endpoint& at) {
    return router::serves(at, api, path) &&
           (request.parsed.listed_path.empty() || at.listsPath(request.parsed.listed_path));
  };
  const auto serves_at = [&](size_t position) {
    return serves(snapshot.config.endpoints[position]);
  };
  const bool is_own = std::ranges::any_of(route->endpoints, serves_at);
  if (!is_own && route->translates && router::countsTokens(path)) {
    return Destination{.route = route, .estimates_count = true};
  }
  if (!is_own && std::ranges::none_of(route->fallback, serves_at, &config::Fallback::endpoint) &&
      std::ranges::none_of(route->allEndpoints(), [&](size_t position) {
        return router::translationAt(snapshot.config, *route, position, api).has_value();
      })) {
    return fail(Refusal{Code::NotFound, fmt::format("no endpoint of the model \"{}\" serves {}{}",
                                                    model, path, whyUnserved(request, *route))});
  }
  return holder.map([&](std::string_view name) {
    const auto host = name.empty() ? nullptr : snapshot.hostNamed(name);
    return Destination{route,
                       std::string(host && serves(host->settings) ? host->settings.name : "")};
  });
}

router::Scope scopeOf(const ClientRequest& request, const ConfigSnapshot& snapshot,
                      const config::Route& route) {
  const RouteTraits& traits = snapshot.traitsOf(route);
  router::Scope scope{.model = router::upstreamModel(route, request.parsed),
                      .hosted = traits.is_hosted,
                      .prefers_provider = traits.prefers_provider};
  if (traits.forwards_credential) {
    scope.credential = request.credential();
  } else if (!route.prewarm.shared_by_keys) {
    scope.tenant = request.sender();
  }
  return scope;
}

// A client's own salt is hashed in too, even on a shared route, so that it cannot name another
// key's cache. The result needs no secret, and so is the same at each gateway and after a restart.
std::string cacheSaltOf(const ClientRequest& request, const config::Route& route) {
  const router::Request& parsed = request.parsed;
  const router::BodyLayout& layout = parsed.scan.layout;
  const std::string_view members = parsed.body.substr(0, layout.closing_brace);
  std::string_view own = layout.cache_salt.in(parsed.body);
  own = own == "null" ? "" : own;
  if (request.keyName().empty() || parsed.api == router::Api::Stored ||
      !config::contains(members, "\"") || (route.prewarm.shared_by_keys && own.empty())) {
    return "";
  }
  constexpr size_t kSaltBytes = 16;
  const config::Sha256 digest = config::sha256(
      std::string(route.prewarm.shared_by_keys ? "" : request.keyName()).append(" ").append(own));
  std::string salt(2 * kSaltBytes + 2, '"');
  config::writeHex(std::as_bytes(std::span(digest).first(kSaltBytes)), &salt[1]);
  return salt;
}

Refusal explain(const router::Decision& decision, const ConfigSnapshot& snapshot,
                const config::Route& route) {
  Refusal refusal{decision.refusal, std::string(info(decision.refusal).meaning),
                  decision.come_back_after};
  const bool found_none_up = decision.waited(Code::EngineUnavailable) > Duration::zero();
  if (decision.refusal == Code::EngineUnavailable ||
      (decision.refusal == Code::QueueTimeout && found_none_up)) {
    size_t quoted = 0;
    for (const auto& host : snapshot.hostsAt(route.allEndpoints())) {
      const std::string trouble = host->status->trouble();
      if (!trouble.empty() && ++quoted <= kMaxQuotedTroubles) {
        refusal.message += fmt::format("; {}: {}", host->settings.name, trouble);
      }
    }
  } else if (decision.come_back_after > Duration::zero()) {
    refusal.message +=
        "; it has asked for a pause of " + describeDuration(decision.come_back_after);
  }
  return refusal;
}

} // namespace warmgate::gateway
