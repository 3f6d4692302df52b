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
constexpr size_t kMinHead = 4 * kKiB;
constexpr size_t kMaxHead = kMiB;
constexpr size_t kMaxStreams = 65'536;
constexpr size_t kMaxRetries = 10;
constexpr size_t kMaxShortList = 16;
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

template <typename T, typename Parse>
Reader listInto(std::vector<T>& targets, Parse parse) {
  return [&targets, parse](const Setting& list) {
    list.readList(kMaxShortList,
                  [&](const Setting& item) { into(targets.emplace_back(), parse)(item); });
  };
}

// What the settings of one file refer to.
struct Surroundings {
  const std::filesystem::path& folder;
  const Environment& environment;
};

void checkTransport(const Setting& item, const Environment& environment, Endpoint& endpoint) {
  const Tls& tls = endpoint.tls;
  if (endpoint.url.authority.empty()) {
    return; // That is reported already.
  }
  if (!endpoint.url.https && (tls.ca || tls.cert || tls.key)) {
    item.complain("ca, cert and key need an https:// URL");
  }
  if (const auto proxy = proxyFor(endpoint.url, environment)) {
    endpoint.proxy = *proxy;
  } else {
    item.complain(proxy.error());
  }
}

Endpoint readEndpoint(const Setting& item, const Surroundings& around) {
  using enum EngineKind;
  Endpoint endpoint;
  const auto read_api_key = [&](std::string_view variable) {
    endpoint.api_key_env = variable;
    return secretFrom(around.environment)(variable);
  };
  int identity_keys = 0;
  const auto read_identity = [&](std::string_view path) {
    ++identity_keys;
    return pemFileFrom(around.folder)(path);
  };
  item.readMap({
      {"name", into(endpoint.name, parseEndpointName), kRequired},
      {"url", into(endpoint.url, parseUrl), kRequired},
      {"engine", oneOf(endpoint.engine, {Auto, LlamaCpp, Generic})},
      {"api_key_env", into(endpoint.api_key, read_api_key)},
      {"ca", into(endpoint.tls.ca, pemFileFrom(around.folder))},
      {"cert", into(endpoint.tls.cert, read_identity)},
      {"key", into(endpoint.tls.key, read_identity)},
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
  if (identity_keys == 1) {
    item.complain("cert and key go together; one of them is missing");
  }
  checkTransport(item, around.environment, endpoint);
  return endpoint;
}

void readEndpoints(const Setting& list, const Surroundings& around,
                   std::vector<Endpoint>& endpoints) {
  std::vector<size_t> lines;
  list.readList(kMaxEndpoints, [&](const Setting& item) {
    Endpoint endpoint = readEndpoint(item, around);
    const auto first = std::ranges::find(endpoints, endpoint.name, &Endpoint::name);
    if (first != endpoints.end() && !endpoint.name.empty()) {
      item.complain(fmt::format("repeated name {}; the first is on line {}", quote(endpoint.name),
                                lines[first - endpoints.begin()]));
    }
    endpoints.push_back(std::move(endpoint));
    lines.push_back(item.line());
  });
}

// The position of the endpoint that `item` names, which the route must not have yet.
std::optional<size_t> readEndpointName(const Setting& item, const std::vector<Endpoint>& endpoints,
                                       const Route& route) {
  std::vector<std::string_view> names(endpoints.size());
  std::ranges::transform(endpoints, names.begin(), &Endpoint::name);
  // Otherwise that is reported already, and each mention would only report it again.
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
  });
}

Route readRoute(const Setting& item, const std::vector<Endpoint>& endpoints) {
  Route route;
  const auto read_endpoints = [&](const Setting& list) {
    list.readList(kMaxEndpoints, [&](const Setting& name) {
      if (const auto position = readEndpointName(name, endpoints, route)) {
        route.endpoints.push_back(*position);
      }
    });
  };
  const auto read_fallback = [&](const Setting& list) {
    list.readList(kMaxShortList, [&](const Setting& entry) { readFallback(entry, endpoints, route); });
  };
  item.readMap({
      {"model", into(route.model, parseText), kRequired},
      {"upstream_model", into(route.upstream_model, parseText)},
      {"endpoints", read_endpoints, kRequired},
      {"fallback", read_fallback},
      {"retries", into(route.retries, countFrom(0, kMaxRetries))},
      {"policy", only("prefix")},
      {"prewarm", prewarmSection(route.prewarm)},
      {"queue", section({
                    {"max_waiting", into(route.queue.max_waiting, countFrom(0, kMaxCalls))},
                    {"max_wait", into(route.queue.max_wait, parsePositiveDuration)},
                })},
  });
  return route;
}

Reader tlsSection(Tls& tls, const std::filesystem::path& folder) {
  return section({
      {"cert", into(tls.cert, pemFileFrom(folder)), kRequired},
      {"key", into(tls.key, pemFileFrom(folder)), kRequired},
      {"client_ca", into(tls.ca, pemFileFrom(folder))},
  });
}

Reader adminSection(Config& config, const Environment& environment) {
  const auto parse_host = [](std::string_view text) {
    return parseHostPortOr(text, 1).map([](const HostPort& address) { return address.host; });
  };
  return section({
      {"listen", into(config.admin_listen, parseHostPort)},
      {"token_env", into(config.admin.token, secretFrom(environment))},
      {"read_token_env", into(config.admin.read_token, secretFrom(environment))},
      {"hosts", listInto(config.admin.hosts, parse_host)},
  });
}

Reader limitsSection(Limits& limits) {
  return section({
      {"max_body", into(limits.max_body, sizeUpTo(kMaxBody))},
      {"max_buffered", into(limits.max_buffered, sizeUpTo(kMaxBuffered))},
      {"max_head", into(limits.max_head, sizeUpTo(kMaxHead, kMinHead))},
      {"max_connections", into(limits.max_connections, countFrom(1, kMaxCalls))},
      {"max_streams", into(limits.max_streams, countFrom(1, kMaxStreams))},
      {"sender_timeout", into(limits.sender_timeout, parsePositiveDuration)},
      {"reader_timeout", into(limits.reader_timeout, parsePositiveDuration)},
  });
}

} // namespace

Config readConfig(const Setting& top, const std::filesystem::path& folder,
                  const Environment& environment) {
  Config config;
  config.journal_dir = folder / config.journal_dir;
  const auto read_endpoints = [&](const Setting& list) {
    readEndpoints(list, {folder, environment}, config.endpoints);
  };
  const auto read_routes = [&](const Setting& list) {
    list.readList(kMaxRoutes, [&](const Setting& item) {
      config.routes.push_back(readRoute(item, config.endpoints));
    });
  };
  top.readMap({
      {"listen", into(config.listen, parseHostPort)},
      {"tls", tlsSection(config.tls, folder)},
      {"admin", adminSection(config, environment)},
      {"resolvers", listInto(config.resolvers, parseResolver)},
      {"workers", into(config.workers, autoOr(countFrom(1, kMaxWorkers)))},
      {"drain", into(config.drain, parseDuration)},
      {"journal", section({
                      {"dir", into(config.journal_dir, pathFrom(folder))},
                      {"sync", only("interval")},
                  })},
      {"limits", limitsSection(config.limits)},
      {"endpoints", read_endpoints, kRequired}, // Ahead of the routes, which name them.
      {"routes", read_routes, kRequired},
  });
  return config;
}

} // namespace warmgate::config
