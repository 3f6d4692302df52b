#include "config/schema.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/headers.h"
#include "config/roles.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxWorkers = 256;
constexpr size_t kMaxRoutes = 1024;
constexpr size_t kMaxBody = 2 * kGiB;
constexpr size_t kMaxBuffered = 1024 * kGiB;
constexpr size_t kMinHead = 4 * kKiB;
constexpr size_t kMaxHead = kMiB;
constexpr size_t kMaxStreams = 65'536;
constexpr size_t kMaxRetries = 10;
constexpr size_t kMaxOrigins = 256;
constexpr size_t kMaxRewarm = 256;
constexpr size_t kMaxPinned = 64;
constexpr size_t kMaxJournalFile = 4 * kGiB;
// Anyone who can read Redis could brute-force a short cluster secret offline.
constexpr size_t kLeastSecretBytes = 16;
constexpr std::string_view kTracesPath = "/v1/traces";
constexpr size_t kMaxServiceNameBytes = 256;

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
  });
}

Route readRoute(const Setting& item, const std::vector<Endpoint>& endpoints,
                const std::filesystem::path& folder) {
  using enum Policy;
  Route route;
  const auto read_endpoints = [&](const Setting& list) {
    list.readList(kMaxEndpoints, [&](const Setting& name) {
      if (const auto position = readEndpointName(name, endpoints, route)) {
        route.endpoints.push_back(*position);
      }
    });
  };
  const auto read_fallback = [&](const Setting& list) {
    list.readList(kMaxShortList,
                  [&](const Setting& entry) { readFallback(entry, endpoints, route); });
  };
  item.readMap({
      {"model", into(route.model, parseText), kRequired},
      {"upstream_model", into(route.upstream_model, parseText)},
      {"endpoints", read_endpoints, kRequired},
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
      {"slo", section({{"ttft", into(route.slo_ttft, parsePositiveDuration), kRequired}})},
      {"queue", section({
                    {"max_waiting", into(route.queue.max_waiting, countFrom(0, kMaxCalls))},
                    {"max_wait", into(route.queue.max_wait, parsePositiveDuration)},
                })},
  });
  if (const auto staffed = checkRoles(route, [&](size_t at) { return endpoints[at].role; });
      !staffed) {
    item.complain(staffed.error());
  }
  return route;
}

Reader tlsSection(Tls& tls, const std::filesystem::path& folder) {
  return section({
      {"cert", into(tls.cert, pemFileFrom(folder)), kRequired},
      {"key", into(tls.key, pemFileFrom(folder)), kRequired},
      {"client_ca", into(tls.ca, pemFileFrom(folder))},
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

Reader journalSection(Journal& journal, const std::filesystem::path& folder) {
  return section({
      {"dir", into(journal.dir, pathFrom(folder))},
      {"sync",
       oneOf(journal.sync, {JournalSync::Durable, JournalSync::Interval, JournalSync::Strict})},
      {"rotate", into(journal.rotate, sizeUpTo(kMaxJournalFile, kKiB))},
      {"compress", into(journal.compress, parseSwitch)},
      {"retain", into(journal.retain, parsePositiveDuration)},
      {"retain_owners", into(journal.retain_owners, parsePositiveDuration)},
  });
}

Cluster readCluster(const Setting& section, const Surroundings& around) {
  Cluster cluster;
  std::string password;
  const auto long_secret = [&around](std::string_view variable) {
    return secretFrom(around.environment)(variable).and_then(
        [](const std::string& value) -> Result<std::string, BadSecret> {
          if (trim(value).size() < kLeastSecretBytes) {
            return fail(BadSecret{
                "the secret needs 16 characters or more; make one with: openssl rand -hex 32"});
          }
          return std::string(trim(value));
        });
  };
  section.readMap({
      {"redis", into(cluster.redis, parseRedisUrl), kRequired},
      {"secret_env", into(cluster.secret, long_secret), kRequired},
      {"password_env", into(password, secretFrom(around.environment))},
      {"ca", into(cluster.tls.ca, pemFileFrom(around.folder))},
      {"cert", into(cluster.tls.cert, pemFileFrom(around.folder))},
      {"key", into(cluster.tls.key, pemFileFrom(around.folder))},
  });
  RedisUrl& redis = cluster.redis;
  const Tls& tls = cluster.tls;
  if (!password.empty() && !std::exchange(redis.password, password).empty()) {
    section.complain("the URL has a password, and so has password_env; keep one");
  }
  if (!redis.user.empty() && redis.password.empty()) {
    section.complain("the URL names a user, but there is no password; set password_env");
  }
  if (!redis.address.host.empty() && !redis.tls && (tls.ca || tls.cert || tls.key)) {
    section.complain("ca, cert and key need a rediss:// URL");
  } else if (!tls.cert != !tls.key) {
    section.complain("cert and key go together; one of them is missing");
  }
  return cluster;
}

Result<std::string> parseServiceName(std::string_view text) {
  if (text.size() > kMaxServiceNameBytes) {
    return fail(fmt::format("it may have {} bytes", kMaxServiceNameBytes));
  }
  return std::string(text);
}

Tracing readTracing(const Setting& section, const Surroundings& around) {
  Tracing tracing;
  section.readMap({
      {"url", into(tracing.url, parseUrl), kRequired},
      {"sample", into(tracing.sample, numberFrom(0, 1))},
      {"service_name", into(tracing.service_name, parseServiceName)},
      {"headers_env", into(tracing.headers, headersFrom(around.environment))},
      {"ca", into(tracing.tls.ca, pemFileFrom(around.folder))},
  });
  if (!tracing.url.authority.empty()) {
    checkTls(section, tracing.url, tracing.tls);
    tracing.proxy = readProxy(section, tracing.url, around.environment);
  }
  if (!tracing.url.path.ends_with(kTracesPath)) {
    tracing.url.path += kTracesPath;
  }
  return tracing;
}

void listOtherFiles(Config& config) {
  const auto add = [&config](const Tls& tls) {
    for (const PemFile* file : {&tls.cert, &tls.key, &tls.ca}) {
      if (*file) {
        config.files.push_back(file->path);
      }
    }
  };
  add(config.tls);
  add(config.admin.tls);
  add(config.cluster ? config.cluster->tls : Tls());
  add(config.tracing ? config.tracing->tls : Tls());
  add(config.jwt ? config.jwt->tls : Tls());
  for (const Endpoint& endpoint : config.endpoints) {
    add(endpoint.tls);
  }
  for (const Route& route : config.routes) {
    std::ranges::transform(route.pinned, std::back_inserter(config.files), &PinnedFile::path);
  }
}

} // namespace

std::filesystem::path defaultJournalDir(const std::filesystem::path& folder,
                                        const Environment& environment) {
  const std::string chosen = environment("WARMGATE_JOURNAL_DIR").value_or("");
  return chosen.empty() ? folder / Journal().dir : std::filesystem::path(chosen);
}

Config readConfig(const Setting& top, const std::filesystem::path& folder,
                  const Environment& environment) {
  Config config;
  const Surroundings around{folder, environment, config.files};
  config.journal.dir = defaultJournalDir(folder, environment);
  const auto read_endpoints = [&](const Setting& list) {
    readEndpoints(list, around, config.endpoints);
  };
  const auto read_routes = [&](const Setting& list) {
    list.readList(kMaxRoutes, [&](const Setting& item) {
      config.routes.push_back(readRoute(item, config.endpoints, folder));
    });
  };
  top.readMap({
      {"listen", into(config.listen, parseHostPort)},
      {"tls", tlsSection(config.tls, folder)},
      {"admin", [&](const Setting& map) { readAdmin(map, around, config); }},
      {"resolvers", listInto(config.resolvers, parseResolver)},
      {"workers", into(config.workers, autoOr(countFrom(1, kMaxWorkers)))},
      {"drain", into(config.drain, parseDuration)},
      {"keepalive", into(config.keepalive, parseDurationOrOff)},
      {"journal", journalSection(config.journal, folder)},
      {"limits", limitsSection(config.limits)},
      {"cluster", [&](const Setting& map) { config.cluster = readCluster(map, around); }},
      {"tracing", [&](const Setting& map) { config.tracing = readTracing(map, around); }},
      {"watch", into(config.watch, parseSwitch)},
      {"allow_anonymous", into(config.allow_anonymous, parseSwitch)},
      {"cors", section({{"origins", listInto(config.cors_origins, parseWebOrigin, kMaxOrigins),
                         kRequired}})},
      {"endpoints", read_endpoints, kRequired}, // Ahead of the routes, which name them.
      {"routes", read_routes, kRequired},
      {"jwt", [&](const Setting& map) { config.jwt = readJwt(map, around); }},
      {"keys", [&](const Setting& list) { readKeys(list, around, config); }},
  });
  if (config.jwt && config.keys.empty()) {
    top.complain("jwt needs `keys`, with an entry for each value of its key_claim");
  }
  listOtherFiles(config);
  return config;
}

} // namespace warmgate::config
