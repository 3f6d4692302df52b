#include "gateway/request/stored_request.h"

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/net/clock.h"
#include "gateway/request/forwarding.h"
#include "gateway/request/routing.h"
#include "router/protocol/rewrite/prewarm_policy.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using router::Api;

Result<std::shared_ptr<ClientRequest>, Refusal> scanned(http::RequestHead head,
                                                        std::string_view key_name, Api api,
                                                        std::string_view body,
                                                        const router::Hasher& hasher) {
  auto request = std::make_shared<ClientRequest>(std::move(head), key_name);
  request->parsed.api = api;
  if (!request->allocate(body.size())) {
    return fail(Refusal{Code::MemoryPressure, "the system has no memory for this body"});
  }
  request->append(body);
  return request->scanBody(hasher).map([&request] { return request; });
}

http::RequestHead headOfPin(const router::Dialect& dialect) {
  http::RequestHead head{.method = "POST", .target = std::string(dialect.path)};
  head.headers.add("content-type", "application/json");
  if (dialect.isAnthropic()) {
    head.headers.add("anthropic-version", kAnthropicVersion);
  }
  return head;
}

// Why pre-warms of this request would do nothing at one of the route's endpoints, if so.
std::optional<std::string> whyUseless(const router::Request& request, const config::Route& route,
                                      const ConfigSnapshot& snapshot) {
  if (!request.prompt || request.shareable == 0) {
    return "it has no prompt that Warmgate can read";
  }
  if (request.shareable < router::kBlockBytes) {
    return fmt::format("its prompt is shorter than {} bytes", router::kBlockBytes);
  }
  if (!request.isWorthKeeping() || request.scan.skips_cache) {
    return "it has a thinking budget, would continue or run something, or turns the cache off";
  }
  for (const size_t position : route.endpoints) {
    const config::Endpoint& endpoint = snapshot.config.endpoints[position];
    if (!router::serves(endpoint, request.api)) {
      return fmt::format("endpoint {} does not serve {}", endpoint.name, request.dialect().path);
    }
    if (endpoint.profile().isHosted() && endpoint.api_key.empty()) {
      return fmt::format("endpoint {} has no api_key_env to pay for it", endpoint.name);
    }
    const router::ModelRules rules =
        router::rulesFor(endpoint, router::upstreamModel(route, request));
    if (!router::PrewarmPolicy(request, {endpoint.engine, rules}, endpoint.isThirdParty())
             .isHarmless(request.shareable)) {
      return fmt::format("it has server-side tools or an unknown top-level key, which might run "
                         "something at endpoint {}",
                         endpoint.name);
    }
    if (rules.at_breakpoints && request.lastBreakpoint() == 0) {
      return fmt::format("it has no cache marker, which endpoint {} needs", endpoint.name);
    }
  }
  return std::nullopt;
}

Result<std::vector<router::Pin>> readPinned(const ConfigSnapshot& snapshot,
                                            const router::Hasher& hasher) {
  std::vector<router::Pin> pins;
  for (const config::Route& route : snapshot.config.routes) {
    for (const config::PinnedFile& file : route.pinned) {
      const auto sides = readPin(file.body, {}, "", snapshot, hasher);
      const config::Route* reached =
          sides ? snapshot.config.routeWithId(sides->front().route) : nullptr;
      if (reached == nullptr || reached->model != route.model) {
        return fail(fmt::format("route {}: pinned: {}: {}", config::quote(route.model),
                                config::printable(file.path.native()),
                                reached != nullptr
                                    ? "its model goes to the route " + config::quote(reached->model)
                                    : config::printable(sides.error().message)));
      }
      std::ranges::copy_if(*sides, std::back_inserter(pins),
                           [&route](const router::Pin& pin) { return pin.route == route.id(); });
    }
  }
  return pins;
}

} // namespace

void keepPrefix(const ClientRequest& call, const config::Route& route, size_t length,
                Services& services) {
  const router::Request& whole = call.parsed;
  const router::Fingerprint& original = *whole.read().fingerprint();
  const std::string body = router::prewarmBody(whole.body, whole.scan.layout,
                                               {&whole.read(), whole.read().cutAt(length)}, {});
  const auto copy =
      scanned(headToStore(call.head()), call.keyName(), whole.api, body, services.hasher);
  if (!copy) {
    return;
  }
  (*copy)->cache_salt = call.cache_salt;
  router::Request& part = (*copy)->parsed;
  part.readPrompt(scopeOf(call, *call.snapshot(), route), services.hasher);
  if (const size_t kept = part.prompt ? original.commonLength(*part.read().fingerprint()) : 0;
      kept > 0) {
    services.router.with(&Router::keep, route.id(), original.lastBlockWithin(length).hash,
                         (*copy)->forRouter(), part.read().cutAt(kept));
  }
}

void keepTurn(ClientRequest& call, const config::Route& route, const router::Decision& decision,
              Services& services) {
  constexpr size_t kOverheadBytes = 1024;
  LastTurn turn{.bytes = call.shareBody(),
                .size = call.bodySize(),
                .memory = call.capacity() + kOverheadBytes,
                .head = headToStore(call.head()),
                .api = call.parsed.api,
                .hint = call.parsed.hint,
                .scope = scopeOf(call, *call.snapshot(), route),
                .route = route.id(),
                .key_name = std::string(call.keyName()),
                .cache_salt = call.cache_salt,
                .endpoint = decision.endpoint.value_or(0),
                .sent_at = net::now(),
                .has_come_back = decision.provenance.is_turn};
  turn.scope.model = {};
  services.turns.put(decision.provenance.lineage,
                     std::make_shared<const LastTurn>(std::move(turn)));
}

std::shared_ptr<const router::Request> readTurn(const LastTurn& turn, const config::Route& route,
                                                const router::Hasher& hasher) {
  const auto read = scanned(turn.head, "", turn.api, {turn.bytes.get(), turn.size}, hasher);
  if (!read) {
    return nullptr;
  }
  router::Request& request = (*read)->parsed;
  router::Scope scope = turn.scope;
  scope.model = router::upstreamModel(route, request);
  request.hint = turn.hint;
  (*read)->cache_salt = turn.cache_salt;
  request.readPrompt(scope, hasher);
  return request.prompt ? (*read)->forRouter() : nullptr;
}

Result<std::vector<router::Pin>, Refusal> readPin(std::string_view body, router::PrefixHint hint,
                                                  std::string_view key_name,
                                                  const ConfigSnapshot& snapshot,
                                                  const router::Hasher& hasher) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  body.remove_prefix(body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const Api api = router::guessApi(body, [&config = snapshot.config](std::string_view model) {
    const config::Route* route = config.findRoute(model);
    return route != nullptr ? config.endpoints[route->endpoints[0]].profile().provider
                            : std::nullopt;
  });
  const auto scan = [&] {
    return scanned(headOfPin(router::dialectOf(api)), key_name, api, body, hasher);
  };
  const auto first = scan();
  if (!first) {
    return fail(Refusal{Code::InvalidRequest, first.error().message});
  }
  const std::string& model = (*first)->parsed.scan.model;
  const config::Route* route = snapshot.config.findRoute(model);
  if (route == nullptr) {
    return fail(
        Refusal{Code::ModelNotFound, fmt::format("no route serves the model \"{}\"", model)});
  }
  std::vector<router::Pin> pins;
  for (const config::Route& side : route->sides()) {
    const auto read = pins.empty() ? first : scan();
    if (!read) {
      return fail(read.error());
    }
    router::Request& request = (*read)->parsed;
    request.hint = hint;
    (*read)->cache_salt = cacheSaltOf(**read, side);
    request.readPrompt(scopeOf(**read, snapshot, side), hasher);
    if (const auto cause = whyUseless(request, side, snapshot)) {
      return fail(Refusal{Code::InvalidRequest, "this body cannot be kept warm: " + *cause});
    }
    pins.push_back({side.id(), (*read)->forRouter()});
  }
  return pins;
}

Result<void> checkPinned(const ConfigSnapshot& snapshot) {
  return readPinned(snapshot, router::Hasher("no hash is used")).map([](const auto&) {});
}

void pinConfigured(const ConfigSnapshot& snapshot, Services& services) {
  const auto pins = readPinned(snapshot, services.hasher).value_or(std::vector<router::Pin>());
  services.router.with(&Router::setConfiguredPins, pins);
}

} // namespace warmgate::gateway
