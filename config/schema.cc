#include "config/schema.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/text.h"
#include "config/values.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxWorkers = 256;
constexpr size_t kMaxEndpoints = 1024;
constexpr size_t kMaxRoutes = 1024;
constexpr size_t kMaxCalls = 1'000'000;
constexpr size_t kMaxPrefixTokens = 100'000'000;
constexpr size_t kMaxBody = 2 * kGiB;
constexpr size_t kMaxBuffered = 1024 * kGiB;
constexpr bool kRequired = true;

template <typename Enum>
Reader oneOf(Enum& target, std::vector<Enum> values) {
  return [&target, values](const Setting& setting) {
    std::vector<std::string_view> names(values.size());
    std::ranges::transform(values, names.begin(), [](Enum value) { return name(value); });
    if (const auto chosen = setting.choice(names)) {
      target = values[*chosen];
    }
  };
}

// For a key with one valid value, which leaves nothing to store.
Reader only(std::string_view value) {
  return [value](const Setting& setting) { setting.choice(std::array{value}); };
}

Endpoint readEndpoint(const Setting& item, const Environment& environment) {
  using enum EngineKind;
  Endpoint endpoint;
  const auto read_api_key = [&](std::string_view variable) {
    endpoint.api_key_env = variable;
    return secretFrom(environment)(variable);
  };
  item.readMap({
      {"name", into(endpoint.name, parseEndpointName), kRequired},
      {"url", into(endpoint.url, parseUrl), kRequired},
      {"engine", oneOf(endpoint.engine, {Auto, LlamaCpp, Generic})},
      {"api_key_env", into(endpoint.api_key, read_api_key)},
      {"max_in_flight", into(endpoint.max_in_flight, countFrom(1, kMaxCalls))},
      {"health", section({{"interval", into(endpoint.health_interval, parsePositiveDuration)}})},
      {"timeouts", section({
                       {"connect", into(endpoint.timeouts.connect, parsePositiveDuration)},
                       {"first_byte", into(endpoint.timeouts.first_byte, parsePositiveDuration)},
                       {"idle", into(endpoint.timeouts.idle, parsePositiveDuration)},
                   })},
      {"cache", section({
                    {"lifetime", into(endpoint.cache.lifetime, parsePositiveDuration)},
                    {"release_delay", into(endpoint.cache.release_delay, parseDuration)},
                })},
  });
  return endpoint;
}

void readEndpoints(const Setting& list, const Environment& environment,
                   std::vector<Endpoint>& endpoints) {
  std::vector<size_t> lines;
  list.readList(kMaxEndpoints, [&](const Setting& item) {
    Endpoint endpoint = readEndpoint(item, environment);
    const auto first = std::ranges::find(endpoints, endpoint.name, &Endpoint::name);
    if (first != endpoints.end() && !endpoint.name.empty()) {
      item.complain(fmt::format("repeated name {}; the first is on line {}", quote(endpoint.name),
                                lines[first - endpoints.begin()]));
    }
    endpoints.push_back(std::move(endpoint));
    lines.push_back(item.line());
  });
}

void readRouteEndpoints(const Setting& list, const std::vector<Endpoint>& endpoints,
                        std::vector<size_t>& positions) {
  std::vector<std::string_view> names(endpoints.size());
  std::ranges::transform(endpoints, names.begin(), &Endpoint::name);
  // Otherwise that is reported already, and each mention would only report it again.
  const bool all_named = !names.empty() && std::ranges::count(names, "") == 0;
  list.readList(kMaxEndpoints, [&](const Setting& item) {
    const auto wanted = item.text();
    if (!wanted || !all_named) {
      return;
    }
    const size_t position = std::ranges::find(names, *wanted) - names.begin();
    if (wanted->find("://") != std::string_view::npos) {
      item.complain("expected an endpoint's name, not a URL; " + suggest("", names));
    } else if (position == names.size()) {
      item.complain(
          fmt::format("no endpoint is named {}; {}", quote(*wanted), suggest(*wanted, names)));
    } else if (std::ranges::count(positions, position) > 0) {
      item.complain(fmt::format("{} is listed twice", quote(*wanted)));
    } else {
      positions.push_back(position);
    }
  });
}

Reader prewarmSection(Prewarm& prewarm) {
  using enum GateMode;
  return section({
      {"mode", oneOf(prewarm.mode, {Auto, Always, Off})},
      {"min_prefix_tokens", into(prewarm.min_prefix_tokens, countFrom(1, kMaxPrefixTokens))},
      {"hold_max", into(prewarm.hold_max, autoOr<Duration>(parsePositiveDuration))},
  });
}

Route readRoute(const Setting& item, const std::vector<Endpoint>& endpoints) {
  Route route;
  const auto read_endpoints = [&](const Setting& list) {
    readRouteEndpoints(list, endpoints, route.endpoints);
  };
  item.readMap({
      {"model", into(route.model, parseText), kRequired},
      {"upstream_model", into(route.upstream_model, parseText)},
      {"endpoints", read_endpoints, kRequired},
      {"policy", only("prefix")},
      {"prewarm", prewarmSection(route.prewarm)},
      {"queue", section({
                    {"max_waiting", into(route.queue.max_waiting, countFrom(0, kMaxCalls))},
                    {"max_wait", into(route.queue.max_wait, parsePositiveDuration)},
                })},
  });
  return route;
}

} // namespace

Config readConfig(const Setting& top, const std::filesystem::path& folder,
                  const Environment& environment) {
  Config config;
  config.journal_dir = folder / config.journal_dir;
  const auto read_endpoints = [&](const Setting& list) {
    readEndpoints(list, environment, config.endpoints);
  };
  const auto read_routes = [&](const Setting& list) {
    list.readList(kMaxRoutes, [&](const Setting& item) {
      config.routes.push_back(readRoute(item, config.endpoints));
    });
  };
  top.readMap({
      {"listen", into(config.listen, parseHostPort)},
      {"admin", section({{"listen", into(config.admin_listen, parseHostPort)}})},
      {"workers", into(config.workers, autoOr(countFrom(1, kMaxWorkers)))},
      {"drain", into(config.drain, parseDuration)},
      {"journal", section({
                      {"dir", into(config.journal_dir, pathFrom(folder))},
                      {"sync", only("interval")},
                  })},
      {"limits", section({
                     {"max_body", into(config.limits.max_body, sizeUpTo(kMaxBody))},
                     {"max_buffered", into(config.limits.max_buffered, sizeUpTo(kMaxBuffered))},
                 })},
      {"endpoints", read_endpoints, kRequired}, // Ahead of the routes, which name them.
      {"routes", read_routes, kRequired},
  });
  return config;
}

} // namespace warmgate::config
