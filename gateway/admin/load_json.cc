#include <algorithm>

#include "config/version.h"
#include "gateway/admin/stats.h"
#include "journal/format/text.h"

namespace warmgate::gateway {
namespace {

void writeCause(JsonWriter& json, std::string_view cause) {
  if (!cause.empty()) {
    json.text("cause", cause);
  }
}

void writeReasons(JsonWriter& json, std::string_view key, const CodeCounts& counts,
                  bool (*belongs)(const journal::CodeInfo&)) {
  json.object(key, [&] {
    for (const journal::CodeInfo& code : journal::codes()) {
      if (belongs(code)) {
        json.integer(code.name, counts[static_cast<size_t>(code.code)]);
      }
    }
  });
}

void writeEndpoint(JsonWriter& json, const Services& services,
                   const router::EndpointLoad& endpoint) {
  const std::shared_ptr<const Host> host = services.config.host(endpoint.id);
  json.text("name", endpoint.name);
  json.text("state", name(endpoint.state));
  writeCause(json, host->status->trouble());
  json.boolean("drained", host->status->isDrained());
  // A gateway that has lost its cluster cannot know what the others send.
  const bool knows_all = services.cluster.state == ClusterStatus::State::Off ||
                         (services.cluster.state == ClusterStatus::State::Up &&
                          endpoint.peers_drained >= services.cluster.peers);
  json.boolean("safe_to_stop",
               endpoint.is_drained && knows_all &&
                   endpoint.running + endpoint.prewarms + endpoint.peers_running == 0);
  json.text("url", host->settings.location());
  json.text("role", name(endpoint.role));
  json.boolean("automatic_role", endpoint.has_automatic_role);
  json.text("engine", name(endpoint.engine));
  json.integer("running", endpoint.running);
  json.integer("peers_running", endpoint.peers_running);
  json.integer("waiting", endpoint.waiting);
  // A script may stop a drained engine once it has no calls and no pre-warms.
  json.integer("prewarms", endpoint.prewarms + (endpoint.is_leaving ? 1 : 0));
  json.integer("permits", endpoint.permits);
  json.integer("prompt_tokens", endpoint.hits.prompt_tokens);
  json.integer("hit_tokens", endpoint.hits.cached_tokens);
  json.integer("uncounted_calls", endpoint.hits.uncounted_calls);
  if (const std::string_view hint = config::profileOf(endpoint.engine).advice.uncounted_hits;
      endpoint.hits.uncounted_calls > 0 && endpoint.hits.prompt_tokens == 0 && !hint.empty()) {
    json.text("hint", hint);
  }
  json.integer("cache_tokens", endpoint.cache_tokens);
  json.number("kv_usage", endpoint.kv_usage);
  if (host->settings.kv_events) {
    const KvEventCounts& counts = host->status->kv_events;
    json.object("kv_events", [&] {
      json.integer("batches", counts.batches);
      json.integer("gaps", counts.gaps);
      json.integer("replayed", counts.replayed);
      json.integer("unreadable", counts.unreadable);
    });
  }
}

void writeCalls(JsonWriter& json, const router::Load& load) {
  json.integer("running", load.running);
  json.integer("waiting", load.waiting);
  json.object("waiting_by_reason", [&] {
    for (size_t i = 0; i < load.waiting_by_reason.size(); ++i) {
      json.integer(journal::codes()[i].name, load.waiting_by_reason[i]);
    }
  });
  writeReasons(json, "refusals", load.counters.reasons, isRefusal);
  writeReasons(json, "failures", load.counters.reasons, isFailure);
  writeReasons(json, "cancellations", load.counters.reasons, isCancellation);
  writeReasons(json, "failed_attempts", load.counters.failed_attempts, endsAttempts);
  json.object("cache", [&] {
    json.integer("hit_tokens", load.counters.hit_tokens);
    json.integer("reachable_tokens", load.counters.reachable_tokens);
  });
}

void writeCluster(JsonWriter& json, const ClusterStatus& cluster) {
  json.text("state", name(cluster.state));
  writeCause(json, cluster.cause);
  json.integer("peers", cluster.peers);
  if (cluster.round_trip) {
    json.integer("round_trip_us", cluster.round_trip->count());
  }
}

} // namespace

std::string endpointJson(Services& services, std::string_view endpoint) {
  const router::Load load = currentLoad(services);
  JsonWriter json;
  writeEndpoint(json, services,
                *std::ranges::find(load.endpoints, endpoint, &router::EndpointLoad::name));
  return journal::printableLine(json);
}

std::string loadJson(Services& services, const Discovery& discovery) {
  const journal::WriterStats writer = services.journal.stats();
  const router::Load load = currentLoad(services);
  JsonWriter json;
  writeCalls(json, load);
  json.integer("kept_bytes", load.kept_bytes);
  json.integer("kept_turn_bytes", services.turns.bytes());
  json.integer("buffered_bytes", services.buffers.use().bytes);
  json.integer("connections", services.connections.served());
  json.text("config_digest", services.config.current()->config.digest);
  json.boolean("last_reload_rejected", services.last_reload_rejected.load());
  json.text("version", version());
  json.text("revision", revision());
  json.object("journal", [&] {
    json.integer("rows_written", writer.rows_written);
    json.integer("rows_dropped", writer.rows_dropped);
    json.integer("endings_unsynced", writer.endings_unsynced);
    json.boolean("lapsed", writer.has_lapsed);
    json.text("head", writer.head);
  });
  json.object("cluster", [&] { writeCluster(json, services.cluster); });
  json.list("discovery", discovery.statuses(), [&json](const DiscoverySource::Status& facts) {
    json.text("name", facts.name);
    json.integer("addresses", facts.addresses);
    writeCause(json, facts.trouble);
  });
  json.list("replicas", load.needs, [&json](const router::ReplicaNeed& need) {
    json.text("route", need.route);
    json.text("role", name(need.role));
    json.integer("ready", need.ready);
    json.integer("needed", need.needed);
    writeCause(json, need.reason);
  });
  json.list("endpoints", load.endpoints,
            [&](const auto& endpoint) { writeEndpoint(json, services, endpoint); });
  return journal::printableLine(json);
}

std::string prefixesJson(Services& services) {
  const std::vector<router::PrefixLoad> prefixes = services.router.with(&Router::hotPrefixes);
  const Hosts hosts = services.config.hosts();
  JsonWriter json;
  json.list("prefixes", prefixes, [&](const router::PrefixLoad& prefix) {
    json.text("prefix", services.nameOf(prefix.id));
    json.text("route", prefix.route);
    json.integer("tokens", prefix.tokens);
    json.number("heat", prefix.heat);
    std::vector<std::string_view> names(prefix.warm_at.size());
    std::ranges::transform(prefix.warm_at, names.begin(), [&hosts](auto id) {
      return std::string_view(hosts.at(id)->settings.name);
    });
    json.texts("warm_at", names);
  });
  return journal::printableLine(json);
}

} // namespace warmgate::gateway
