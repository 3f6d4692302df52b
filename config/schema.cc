#include "config/schema.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/headers.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxWorkers = 256;
constexpr size_t kMaxBody = 2 * kGiB;
constexpr size_t kMaxBuffered = 1024 * kGiB;
constexpr size_t kMinHead = 4 * kKiB;
constexpr size_t kMaxHead = kMiB;
constexpr size_t kMaxStreams = 65'536;
constexpr size_t kMaxOrigins = 256;
constexpr size_t kMaxJournalFile = 4 * kGiB;
// Anyone who can read Redis could brute-force a short cluster secret offline.
constexpr size_t kLeastSecretBytes = 16;
constexpr std::string_view kTracesPath = "/v1/traces";
constexpr size_t kMaxServiceNameBytes = 256;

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

Sentinel readSentinel(const Setting& section, const Surroundings& around) {
  Sentinel sentinel;
  section.readMap({
      {"primary", into(sentinel.primary, parseText), kRequired},
      {"others", listInto(sentinel.others, parseHostPort)},
      {"password_env", into(sentinel.password, secretFrom(around.environment))},
  });
  return sentinel;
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
      {"sentinel", [&](const Setting& map) { cluster.sentinel = readSentinel(map, around); }},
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
  const auto read_routes = [&](const Setting& list) { readRoutes(list, folder, config); };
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
