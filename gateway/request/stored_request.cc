#include "gateway/request/stored_request.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/request/routing.h"
#include "config/base/json_reader.h"
#include "router/protocol/rewrite/prewarm_policy.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using router::Api;

Result<std::shared_ptr<ClientRequest>> scanned(http::RequestHead head, std::string_view key_name, Api api,
                                         std::string_view body, const router::Hasher& hasher) {
  auto request = std::make_shared<ClientRequest>(std::move(head), key_name);
  request->api = api;
  if (!request->allocate(body.size())) {
    return fail("the system has no memory for this body");
  }
  request->append(body);
  return request->scanBody(hasher).map([&request] { return request; });
}

// These outweigh a cache marker, which some providers take in a chat too.
bool isOnlyInChats(const router::JsonField& field) {
  return field.path == "tools.function" ||
         (field.path == "messages.role" && field.text != "user" && field.text != "assistant");
}

Api apiOf(std::string_view body, const ConfigSnapshot& setup) {
  Api api = Api::Chat;
  bool is_chat = false;
  const config::Route* route = nullptr;
  router::readJson(body, [&](const router::JsonField& field) {
    const std::string_view member = field.path.substr(0, field.path.find('.'));
    if (member == "model") {
      route = setup.findRoute(field.text);
    } else if (member == "input" || member == "instructions") {
      api = Api::Responses;
    } else if (field.path == "prompt" && field.kind != router::JsonField::Kind::Object) {
      api = Api::Completions;
    } else if (isOnlyInChats(field)) {
      is_chat = true;
    } else if (member == "system" || field.path == "tools.input_schema" ||
               field.path.ends_with("cache_control")) {
      api = Api::Messages;
    }
  });
  if (is_chat) {
    return Api::Chat;
  }
  const bool is_anthropic = route != nullptr && setup.host(route->endpoints[0]).settings.engine ==
                                                    config::EngineKind::Anthropic;
  return api == Api::Chat && is_anthropic ? Api::Messages : api;
}

http::RequestHead headFor(Api api) {
  http::RequestHead head{.method = "POST", .target = std::string(router::pathOf(api))};
  head.headers.add("content-type", "application/json");
  if (api == Api::Messages) {
    head.headers.add("anthropic-version", "2023-06-01");
  }
  return head;
}

// Why pre-warms of this request would do nothing at one of the route's endpoints, if so.
std::optional<std::string> whyUseless(const ClientRequest& request, const config::Route& route,
                                      const ConfigSnapshot& setup) {
  if (!request.prompt || request.shareable == 0) {
    return "it has no prompt that Warmgate can read";
  }
  if (request.shareable < router::kBlockBytes) {
    return fmt::format("its prompt is shorter than {} bytes", router::kBlockBytes);
  }
  if (!request.isWorthKeeping() || request.scan.skips_cache) {
    return "it has a thinking budget, would continue or run something, or turns the cache off";
  }
  for (const router::EndpointId id : route.endpoints) {
    const config::Endpoint& endpoint = setup.host(id).settings;
    if (!router::serves(endpoint.engine, request.api)) {
      return fmt::format("endpoint {} does not serve {}", endpoint.name,
                         router::pathOf(request.api));
    }
    if (config::isHosted(endpoint.engine) && endpoint.api_key.empty()) {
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

Result<std::vector<router::Pin>> readPinned(const ConfigSnapshot& setup, const router::Hasher& hasher) {
  std::vector<router::Pin> pins;
  for (const config::Route& route : setup.config.routes) {
    for (const config::PinnedFile& file : route.pinned) {
      auto pin = readPin(file.body, {}, setup, hasher);
      if (!pin || pin->route != route.model) {
        return fail(fmt::format("route {}: pinned: {}: {}", config::quote(route.model),
                                config::printable(file.path.native()),
                                pin ? "its model goes to the route " + config::quote(pin->route)
                                    : config::printable(pin.error().message)));
      }
      pins.push_back(std::move(*pin));
    }
  }
  return pins;
}

} // namespace

void keepPrefix(const ClientRequest& call, const config::Route& route, size_t length,
                Services& services) {
  const router::Fingerprint& original = *call.read().fingerprint();
  const std::string body = router::prewarmBody(call.body, call.scan.layout,
                                               {&call.read(), call.read().cutAt(length)}, {});
  const auto copy = scanned(call.headToKeep(), call.keyName(), call.api, body, services.hasher);
  if (!copy) {
    return;
  }
  ClientRequest& request = **copy;
  request.readPrompt(scopeOf(call, call.setup(), route, services.hasher), services.hasher);
  if (const size_t kept = request.prompt ? original.commonLength(*request.read().fingerprint()) : 0;
      kept > 0) {
    services.router->keep(route.model, original.blocks()[original.blocksWithin(length) - 1].hash,
                          *copy, request.read().cutAt(kept));
  }
}

Result<router::Pin, Refusal> readPin(std::string_view body, router::PrefixHint hint,
                                     const ConfigSnapshot& setup, const router::Hasher& hasher) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  body.remove_prefix(body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const Api api = apiOf(body, setup);
  const auto read = scanned(headFor(api), "", api, body, hasher);
  if (!read) {
    return fail(Refusal{Code::InvalidRequest, read.error()});
  }
  ClientRequest& request = **read;
  const config::Route* route = setup.findRoute(request.scan.model);
  if (route == nullptr) {
    return fail(Refusal{Code::ModelNotFound,
                        fmt::format("no route serves the model \"{}\"", request.scan.model)});
  }
  request.hint = hint;
  request.readPrompt(scopeOf(request, setup, *route, hasher), hasher);
  if (const auto cause = whyUseless(request, *route, setup)) {
    return fail(Refusal{Code::InvalidRequest, "this body cannot be kept warm: " + *cause});
  }
  return router::Pin{route->model, *read};
}

Result<void> checkPinned(const ConfigSnapshot& setup) {
  return readPinned(setup, router::Hasher("no hash is used")).map([](const auto&) {});
}

void pinConfigured(const ConfigSnapshot& setup, Services& services) {
  const auto pins = readPinned(setup, services.hasher).value_or(std::vector<router::Pin>());
  services.router->setConfiguredPins(pins);
}

} // namespace warmgate::gateway
