#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "config/version.h"
#include "gateway/admin/snapshot.h"

namespace warmgate::gateway {
namespace {

using JsonWriter = rapidjson::Writer<rapidjson::StringBuffer>;

void writeString(JsonWriter& json, std::string_view text) {
  json.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

void writeField(JsonWriter& json, std::string_view key, std::string_view text) {
  writeString(json, key);
  writeString(json, text);
}

void writeField(JsonWriter& json, std::string_view key, uint64_t count) {
  writeString(json, key);
  json.Uint64(count);
}

void writeCause(JsonWriter& json, std::string_view cause) {
  if (!cause.empty()) {
    writeField(json, "cause", cause);
  }
}

void writeReasons(JsonWriter& json, std::string_view key, const CodeCounts& counts,
                  bool (*belongs)(const journal::CodeInfo&)) {
  writeString(json, key);
  json.StartObject();
  for (const journal::CodeInfo& code : journal::codes()) {
    if (belongs(code)) {
      writeField(json, code.name, counts[static_cast<size_t>(code.code)]);
    }
  }
  json.EndObject();
}

void writeEndpoint(JsonWriter& json, const router::EndpointLoad& endpoint,
                   const EndpointFacts& facts) {
  json.StartObject();
  writeField(json, "name", endpoint.name);
  writeField(json, "state", name(endpoint.state));
  writeCause(json, facts.trouble);
  writeField(json, "url", facts.url);
  writeField(json, "role", name(endpoint.role));
  writeField(json, "engine", name(endpoint.engine));
  writeField(json, "running", endpoint.running);
  writeField(json, "waiting", endpoint.waiting);
  writeField(json, "prewarms", endpoint.prewarms);
  writeField(json, "permits", endpoint.permits);
  if (endpoint.cache_tokens) {
    writeField(json, "cache_tokens", *endpoint.cache_tokens);
  }
  if (endpoint.kv_usage) {
    writeString(json, "kv_usage");
    json.Double(*endpoint.kv_usage);
  }
  if (const std::optional<KvEventCounts>& counts = facts.kv_events) {
    writeString(json, "kv_events");
    json.StartObject();
    writeField(json, "batches", counts->batches);
    writeField(json, "gaps", counts->gaps);
    writeField(json, "replayed", counts->replayed);
    writeField(json, "unreadable", counts->unreadable);
    json.EndObject();
  }
  json.EndObject();
}

void writeCluster(JsonWriter& json, const ClusterStatus& cluster) {
  writeString(json, "cluster");
  json.StartObject();
  writeField(json, "state", name(cluster.state));
  writeCause(json, cluster.cause);
  writeField(json, "peers", cluster.peers);
  if (cluster.round_trip) {
    writeField(json, "round_trip_us", cluster.round_trip->count());
  }
  json.EndObject();
}

void writeDiscovery(JsonWriter& json, const std::vector<DiscoveryFacts>& names) {
  writeString(json, "discovery");
  json.StartArray();
  for (const DiscoveryFacts& facts : names) {
    json.StartObject();
    writeField(json, "name", facts.name);
    writeField(json, "addresses", facts.addresses);
    writeCause(json, facts.trouble);
    json.EndObject();
  }
  json.EndArray();
}

} // namespace

std::string endpointJson(const Snapshot& snapshot, size_t position) {
  rapidjson::StringBuffer text;
  JsonWriter json(text);
  writeEndpoint(json, snapshot.load.endpoints[position], snapshot.endpoints[position]);
  return std::string(text.GetString(), text.GetSize()) + "\n";
}

std::string loadJson(const Snapshot& snapshot) {
  const router::Load& load = snapshot.load;
  rapidjson::StringBuffer text;
  JsonWriter json(text);
  json.StartObject();
  writeField(json, "running", load.running);
  writeField(json, "waiting", load.waiting);
  writeString(json, "waiting_by_reason");
  json.StartObject();
  for (size_t i = 0; i < load.waiting_by_reason.size(); ++i) {
    writeField(json, journal::codes()[i].name, load.waiting_by_reason[i]);
  }
  json.EndObject();
  writeReasons(json, "refusals", load.counters.reasons, isRefusal);
  writeReasons(json, "failures", load.counters.reasons, isFailure);
  writeReasons(json, "cancellations", load.counters.reasons, isCancellation);
  writeReasons(json, "failed_attempts", load.counters.failed_attempts, endsAttempts);
  writeString(json, "cache");
  json.StartObject();
  writeField(json, "hit_tokens", load.counters.hit_tokens);
  writeField(json, "reachable_tokens", load.counters.reachable_tokens);
  json.EndObject();
  writeField(json, "kept_bytes", load.kept_bytes);
  writeField(json, "buffered_bytes", snapshot.buffered_bytes);
  writeField(json, "connections", snapshot.connections);
  writeField(json, "config_digest", snapshot.config_digest);
  writeField(json, "version", version());
  writeField(json, "revision", revision());

  writeString(json, "journal");
  json.StartObject();
  writeField(json, "rows_written", snapshot.journal.rows_written);
  writeField(json, "rows_dropped", snapshot.journal.rows_dropped);
  writeField(json, "head", snapshot.journal.head);
  json.EndObject();

  writeCluster(json, snapshot.cluster);
  writeDiscovery(json, snapshot.discovery);
  writeString(json, "endpoints");
  json.StartArray();
  for (size_t i = 0; i < load.endpoints.size(); ++i) {
    writeEndpoint(json, load.endpoints[i], snapshot.endpoints[i]);
  }
  json.EndArray();
  json.EndObject();
  return std::string(text.GetString(), text.GetSize()) + "\n";
}

} // namespace warmgate::gateway
