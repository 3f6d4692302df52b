#include <array>
#include <cmath>

#include <fmt/core.h>

#include "config/base/text.h"
#include "config/headers.h"
#include "config/schema.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxModelEntries = 256;
constexpr size_t kMaxPaths = 64;
constexpr double kMaxPrice = 1'000'000;

Reader pricesInto(ByModel<Prices>& table) {
  const auto micros = [](std::string_view text) {
    return numberFrom(0, kMaxPrice)(text).map([](double usd) { return std::llround(usd * 1e6); });
  };
  return [&table, micros](const Setting& setting) {
    setting.readEntries(kMaxModelEntries, [&](std::string_view model, const Setting& entry) {
      Prices& prices = table.entries.emplace_back(model, Prices()).second;
      entry.readMap({
          {"input", into(prices.input, micros), kRequired},
          {"output", into(prices.output, micros), kRequired},
          {"cache_read", into(prices.cache_read, micros)},
          {"cache_write", into(prices.cache_write, micros)},
          {"cache_write_1h", into(prices.cache_write_1h, micros)},
          {"cache_write_12h", into(prices.cache_write_12h, micros)},
      });
    });
  };
}

// One number for all models, or one for each pattern.
Reader minTokensInto(ByModel<size_t>& table) {
  return [&table](const Setting& setting) {
    const auto read = [&table](std::string_view model, const Setting& entry) {
      into(table.entries.emplace_back(model, 0).second, countFrom(0, kMaxPrefixTokens))(entry);
    };
    if (setting.isMap()) {
      setting.readEntries(kMaxModelEntries, read);
    } else {
      read("*", setting);
    }
  };
}

Result<uint16_t> parsePortNumber(std::string_view text) {
  return countFrom(1, UINT16_MAX)(text).map(
      [](size_t port) { return static_cast<uint16_t>(port); });
}

Result<std::string> parsePathPattern(std::string_view text) {
  if (!text.starts_with("/v1/") || !isAlphanumericOr(text, "/_-.:*?")) {
    return fail("expected a path as clients send it, such as /v1/my_engine/*");
  }
  return std::string(text);
}

Reader kvEventsInto(Endpoint& endpoint) {
  return [&endpoint](const Setting& setting) {
    if (!setting.isMap()) {
      endpoint.finds_kv_events =
          setting.choice(std::array<std::string_view, 2>{"auto", "off"}) != 1U;
      return;
    }
    KvEvents& events = endpoint.kv_events.emplace();
    setting.readMap({
        {"port", into(events.port, parsePortNumber), kRequired},
        {"replay_port", into(events.replay_port, parsePortNumber)},
    });
  };
}

Reader apisInto(std::vector<std::string>& apis) {
  return [&apis](const Setting& setting) {
    static constexpr auto kNames =
        std::to_array<std::string_view>({"chat", "completions", "responses", "messages", "auto"});
    const auto read = [&apis](const Setting& item, size_t choices) {
      const std::optional<size_t> at = item.choice(std::span(kNames).first(choices));
      if (at && kNames[*at] != "auto") {
        apis.emplace_back(kNames[*at]);
      }
    };
    if (setting.isList()) {
      setting.readList(kMaxShortList, [&](const Setting& item) { read(item, kNames.size() - 1); });
    } else {
      read(setting, kNames.size());
    }
  };
}

void checkEngine(const Setting& item, const Endpoint& endpoint) {
  for (const std::string& api : endpoint.apis) {
    if (!endpoint.profile().serves(api == "messages" ? ApiFamily::Anthropic : ApiFamily::OpenAi)) {
      item.complain(
          fmt::format("apis lists {}, which engine {} does not serve", api, name(endpoint.engine)));
    }
  }
  if (!endpoint.profile().isHosted() && !endpoint.cache.min_tokens.entries.empty()) {
    item.complain("cache.min_tokens needs engine: openai or anthropic");
  }
  if (endpoint.profile().hand_off == HandOff::None &&
      (endpoint.role != Role::Both || endpoint.kv_events || endpoint.ranks > 1U)) {
    item.complain(fmt::format("ranks, role and kv_events are for vLLM and SGLang, and this is {}",
                              name(endpoint.engine)));
  }
  if (endpoint.profile().provider != ApiFamily::OpenAi && endpoint.cache.breakpoints) {
    item.complain("cache.breakpoints needs engine: openai");
  }
}

void checkTransport(const Setting& item, const Environment& environment, Endpoint& endpoint) {
  if (endpoint.url.authority.empty()) {
    return; // The bad URL has been reported already.
  }
  checkTls(item, endpoint.url, endpoint.tls);
  completeDiscovery(item, environment, endpoint);
  if (endpoint.discovers()) {
    return; // Discovered engines are reached directly, without a proxy.
  }
  endpoint.proxy = readProxy(item, endpoint.url, environment);
}

Endpoint readEndpoint(const Setting& item, const Surroundings& around) {
  std::vector<EngineKind> kinds;
  std::ranges::transform(engineProfiles(), std::back_inserter(kinds), &EngineProfile::kind);
  Endpoint endpoint;
  int api_keys = 0;
  const auto read_key_file = [&](std::string_view path) {
    ++api_keys;
    endpoint.api_key_source = path;
    around.files.push_back(around.folder / path);
    return secretFileFrom(around.folder)(path);
  };
  const auto read_api_key = [&](std::string_view variable) {
    ++api_keys;
    endpoint.api_key_source = variable;
    return secretFrom(around.environment)(variable);
  };
  std::optional<Duration> health_interval;
  std::optional<bool> metered;
  std::optional<size_t> max_in_flight;
  int identity_keys = 0;
  const auto read_identity = [&](std::string_view path) {
    ++identity_keys;
    return pemFileFrom(around.folder)(path);
  };
  item.readMap({
      {"name", into(endpoint.name, parseEndpointName), kRequired},
      {"url", into(endpoint.url, parseUrl), kRequired},
      {"engine", oneOf(endpoint.engine, kinds)},
      {"api_key_env", into(endpoint.api_key, read_api_key)},
      {"api_key_file", into(endpoint.api_key, read_key_file)},
      {"api_key_header", into(endpoint.api_key_header, parseHeaderName)},
      {"headers_env", into(endpoint.headers, headersFrom(around.environment))},
      {"ca", into(endpoint.tls.ca, pemFileFrom(around.folder))},
      {"cert", into(endpoint.tls.cert, read_identity)},
      {"key", into(endpoint.tls.key, read_identity)},
      {"discover",
       [&endpoint](const Setting& how) {
         const auto chosen =
             how.choice(std::array<std::string_view, 3>{"dns", "kubernetes", "file"});
         endpoint.discover = chosen ? static_cast<Discover>(*chosen + 1) : Discover::None;
       }},
      {"kubernetes",
       [&](const Setting& map) { endpoint.kubernetes = readKubernetes(map, around); }},
      {"file", into(endpoint.members_file, pathFrom(around.folder))},
      {"role", oneOf(endpoint.role, {Role::Both, Role::Prefill, Role::Decode, Role::Auto})},
      {"bootstrap_port", into(endpoint.bootstrap_port, parsePortNumber)},
      {"kv_events", kvEventsInto(endpoint)},
      {"ranks", into(endpoint.ranks, autoOr(countFrom(1, kMaxRanks)))},
      {"fold_system_turns", into(endpoint.folds_system_turns, parseSwitch)},
      {"max_in_flight", into(max_in_flight, countFrom(1, kMaxCalls))},
      {"health", section({{"interval", into(health_interval, parsePositiveDuration)}})},
      {"timeouts", section({
                       {"connect", into(endpoint.timeouts.connect, parsePositiveDuration)},
                       {"first_byte", into(endpoint.timeouts.first_byte, parsePositiveDuration)},
                       {"idle", into(endpoint.timeouts.idle, parsePositiveDuration)},
                   })},
      {"cache", section({
                    {"lifetime", into(endpoint.cache.lifetime, parsePositiveDuration)},
                    {"release_delay", into(endpoint.cache.release_delay, parseDuration)},
                    {"min_tokens", minTokensInto(endpoint.cache.min_tokens)},
                    {"tokens", into(endpoint.cache.tokens, countFrom(1, 1'000'000'000'000))},
                    {"breakpoints", into(endpoint.cache.breakpoints, autoOr<bool>(parseSwitch))},
                })},
      {"ask_usage", into(endpoint.ask_usage, autoOr<bool>(parseSwitch))},
      {"metered", into(metered, autoOr<bool>(parseSwitch))},
      {"forward_credential", into(endpoint.forward_credential, autoOr<bool>(parseSwitch))},
      {"apis", apisInto(endpoint.apis)},
      {"paths", listInto(endpoint.paths, parsePathPattern, kMaxPaths)},
      {"strip_attribution", into(endpoint.strip_attribution, autoOr<bool>(parseSwitch))},
      {"prices", pricesInto(endpoint.prices)},
  });
  endpoint.applyProviderDefaults(metered);
  endpoint.health_interval = health_interval.value_or(endpoint.health_interval);
  endpoint.has_own_limit = max_in_flight.has_value();
  endpoint.max_in_flight = max_in_flight.value_or(endpoint.max_in_flight);
  checkEngine(item, endpoint);
  if (api_keys > 1) {
    item.complain("api_key_env and api_key_file both name its key; keep one");
  }
  // Otherwise it would count as having no key, and would be sent clients' credentials.
  if (api_keys == 0 && std::ranges::any_of(endpoint.headers, [](const auto& header) {
        return header.first == "authorization" || header.first.ends_with("api-key");
      })) {
    item.complain("headers_env holds its key; give that in api_key_env, with api_key_header");
  }
  if (identity_keys == 1) {
    item.complain("cert and key go together; one of them is missing");
  }
  checkTransport(item, around.environment, endpoint);
  return endpoint;
}

} // namespace

void checkTls(const Setting& item, const Url& url, const Tls& tls) {
  if (!url.https && (tls.ca || tls.cert || tls.key)) {
    item.complain("ca, cert and key need an https:// URL");
  }
}

std::optional<Proxy> readProxy(const Setting& item, const Url& url,
                               const Environment& environment) {
  const auto proxy = proxyFor(url, environment);
  if (!proxy) {
    item.complain(proxy.error());
  }
  return proxy.value_or(std::nullopt);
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

} // namespace warmgate::config
