#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/roles.h"
#include "config/schema.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxRoutes = 1024;
constexpr size_t kMaxRetries = 10;
constexpr size_t kMaxRewarm = 256;
constexpr size_t kMaxPinned = 64;
constexpr double kMaxWeight = 1'000'000;

// The position of the endpoint that `item` names, which the route must not have yet.
std::optional<size_t> readEndpointName(const Setting& item, const std::vector<Endpoint>& endpoints,
                                       const Route& route) {
  std::vector<std::string_view> names(endpoints.size());
  std::ranges::transform(endpoints, names.begin(), &Endpoint::name);
  // A missing endpoint name has been reported already, so routes do not report it again.
  const bool all_named = !names.empty() && std::ranges::count(names, "") == 0;
  const auto wanted = item.text();
  if (!wanted || !all_named) {
    return std::nullopt;
  }
  const size_t position = std::ranges::find(names, *wanted) - names.begin();
  if (wanted->find("://") != std::string_view::npos) {
    item.complain("expected an endpoint's name, not a URL; " + suggest("", names));
  } else if (position == names.size()) {
    item.complain(
        fmt::format("no endpoint is named {}; {}", quote(*wanted), suggest(*wanted, names)));
  } else if (std::ranges::count(route.allEndpoints(), position) > 0) {
    item.complain(fmt::format("{} is listed twice in this route", quote(*wanted)));
  } else {
    return position;
  }
  return std::nullopt;
}

void readFallback(const Setting& item, const std::vector<Endpoint>& endpoints, Route& route) {
  Fallback fallback;
  std::optional<size_t> position;
  item.readMap({
      {"endpoint",
       [&](const Setting& name) { position = readEndpointName(name, endpoints, route); },
       kRequired},
      {"model", into(fallback.model, parseText)},
      {"after", into(fallback.after, parsePositiveDuration)},
  });
  if (position) {
    fallback.endpoint = *position;
    route.fallback.push_back(std::move(fallback));
  }
}

Reader prewarmSection(Prewarm& prewarm) {
  using enum GateMode;
  return section({
      {"mode", oneOf(prewarm.mode, {Auto, Always, Off})},
      {"min_prefix_tokens", into(prewarm.min_prefix_tokens, countFrom(1, kMaxPrefixTokens))},
      {"hold_max", into(prewarm.hold_max, autoOr<Duration>(parsePositiveDuration))},
      {"share",
       [&prewarm](const Setting& setting) {
         prewarm.shared_by_keys =
             setting.choice(std::array<std::string_view, 2>{"key", "route"}) == 1U;
       }},
      {"rewarm", into(prewarm.rewarm, countFrom(0, kMaxRewarm))},
      {"renew", into(prewarm.renew, parseSwitch)},
      {"mark", into(prewarm.mark, parseSwitch)},
      {"drain", into(prewarm.drain, parseDurationOrOff)},
  });
}

Reader endpointsInto(Route& route, const std::vector<Endpoint>& endpoints) {
  return [&](const Setting& list) {
    list.readList(kMaxEndpoints, [&](const Setting& name) {
      if (const auto position = readEndpointName(name, endpoints, route)) {
        route.endpoints.push_back(*position);
      }
    });
  };
}

// A copy of `whole`, with the variant's own settings.
Route readVariant(const Setting& item, const std::vector<Endpoint>& endpoints, const Route& whole) {
  Route own;
  Variant variant;
  item.readMap({
      {"weight", into(variant.weight, numberFrom(0, kMaxWeight)), kRequired},
      {"endpoints", endpointsInto(own, endpoints), kRequired},
      {"name", into(variant.name, parseEndpointName)},
      {"upstream_model", into(own.upstream_model, parseText)},
  });
  if (variant.name.empty() && !own.endpoints.empty()) {
    variant.name = endpoints[own.endpoints.front()].name;
  }
  variant.route_id = fmt::format("{} ({})", whole.model, variant.name);
  Route side = whole;
  side.variant = std::move(variant);
  side.endpoints = own.endpoints;
  // A canary can fall back to the stable side, which has the route's own name for the model.
  std::erase_if(side.fallback, [&own](const Fallback& each) {
    return std::ranges::count(own.endpoints, each.endpoint) > 0;
  });
  if (!own.upstream_model.empty()) {
    side.upstream_model = own.upstream_model;
    const std::string& usual = whole.upstream_model.empty() ? whole.model : whole.upstream_model;
    for (Fallback& fallback : side.fallback) {
      if (fallback.model.empty() && whole.upstream_model.empty() && whole.isGlob()) {
        item.complain("it renames the model, so each of the route's fallbacks needs a `model`");
      }
      fallback.model = fallback.model.empty() ? usual : fallback.model;
    }
  }
  return side;
}

std::vector<Route> readVariants(const Setting& list, const std::vector<Endpoint>& endpoints,
                                const Route& whole) {
  std::vector<Route> sides;
  double weights = 0;
  list.readList(kMaxShortList, [&](const Setting& item) {
    Route side = readVariant(item, endpoints, whole);
    if (!side.variantName().empty() && std::ranges::count(sides, side.id(), &Route::id) > 0) {
      item.complain(
          fmt::format("two variants are called {}; give each a name", quote(side.variantName())));
    }
    sides.push_back(std::move(side));
  });
  for (size_t index = 0; index < sides.size(); ++index) {
    if (std::optional<Variant>& variant = sides[index].variant) {
      variant->index = index;
      variant->count = sides.size();
      weights += variant->weight;
    }
  }
  if (!sides.empty() && weights == 0) {
    list.complain("every weight is 0, so no variant could take a call");
  }
  return sides;
}

// One route, or one for each of its variants.
std::vector<Route> readRoute(const Setting& item, const std::vector<Endpoint>& endpoints,
                             const std::filesystem::path& folder) {
  using enum Policy;
  Route route;
  std::vector<Route> sides;
  const bool has_variants = item.has("variants");
  if (has_variants && item.has("endpoints")) {
    item.complain("variants stand in place of endpoints; keep one");
  }
  const auto read_fallback = [&](const Setting& list) {
    list.readList(kMaxShortList,
                  [&](const Setting& entry) { readFallback(entry, endpoints, route); });
  };
  item.readMap({
      {"model", into(route.model, parseText), kRequired},
      {"upstream_model", into(route.upstream_model, parseText)},
      {"endpoints", endpointsInto(route, endpoints), !has_variants},
      {"fallback", read_fallback},
      {"retries", into(route.retries, countFrom(0, kMaxRetries))},
      {"policy", oneOf(route.policy, {Prefix, LeastLoad, RoundRobin})},
      {"prewarm", prewarmSection(route.prewarm)},
      {"pinned", listInto(route.pinned, pinnedFileFrom(folder), kMaxPinned)},
      {"sessions",
       section({
           {"admission",
            [&route](const Setting& setting) {
              route.sessions.admission =
                  setting.choice(std::array<std::string_view, 2>{"auto", "off"}) != 1U;
            }},
           {"max_pause", into(route.sessions.max_pause, autoOr<Duration>(parsePositiveDuration))},
       })},
      {"split",
       section({{"min_tokens", into(route.split_min_tokens, countFrom(0, kMaxPrefixTokens))}})},
      {"reply_model",
       [&route](const Setting& setting) {
         route.replies_with_clients_model =
             setting.choice(std::array<std::string_view, 2>{"upstream", "client"}) == 1U;
       }},
      {"translate",
       [&route](const Setting& setting) {
         route.translates = setting.choice(std::array<std::string_view, 2>{"auto", "off"}) != 1U;
       }},
      {"slo",
       [&route](const Setting& map) {
         map.readMap({{"ttft", into(route.slo_ttft, parsePositiveDuration), !map.has("tpot")},
                      {"tpot", into(route.slo_tpot, parsePositiveDuration)}});
       }},
      {"queue", section({
                    {"max_waiting", into(route.queue.max_waiting, countFrom(0, kMaxCalls))},
                    {"max_wait", into(route.queue.max_wait, parsePositiveDuration)},
                })},
      {"variants",
       [&](const Setting& list) {
         sides = readVariants(list, endpoints, route);
       }}, // Last, as each copies the rest.
  });
  return has_variants ? sides : std::vector{route};
}

} // namespace

void readRoutes(const Setting& list, const std::filesystem::path& folder, Config& config) {
  list.readList(kMaxRoutes, [&](const Setting& item) {
    for (Route& side : readRoute(item, config.endpoints, folder)) {
      if (const auto staffed =
              checkRoles(side, [&](size_t at) { return config.endpoints[at].role; });
          !staffed) {
        item.complain(staffed.error());
      }
      config.routes.push_back(std::move(side));
    }
  });
}

} // namespace warmgate::config
