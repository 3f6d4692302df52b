#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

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

void writeReasons(JsonWriter& json, std::string_view key, const router::Counters& counters,
                  bool (*belongs)(const journal::CodeInfo&)) {
  writeString(json, key);
  json.StartObject();
  for (const journal::CodeInfo& code : journal::codes()) {
    if (belongs(code)) {
      writeField(json, code.name, counters.reasons[static_cast<size_t>(code.code)]);
    }
  }
  json.EndObject();
}

void writeEndpoint(JsonWriter& json, const router::EndpointLoad& endpoint,
                   std::string_view trouble) {
  json.StartObject();
  writeField(json, "name", endpoint.name);
  writeField(json, "state", name(endpoint.state));
  if (!trouble.empty()) {
    writeField(json, "cause", trouble);
  }
  writeField(json, "role", "both");
  writeField(json, "engine", name(endpoint.engine));
  writeField(json, "running", endpoint.running);
  writeField(json, "waiting", endpoint.waiting);
  writeField(json, "prewarms", endpoint.prewarms);
  writeField(json, "permits", endpoint.permits);
  json.EndObject();
}

} // namespace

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
  writeReasons(json, "refusals", load.counters, isRefusal);
  writeReasons(json, "failures", load.counters, isFailure);
  writeField(json, "buffered_bytes", snapshot.buffered_bytes);
  writeField(json, "connections", snapshot.connections);
  writeField(json, "config_digest", snapshot.config_digest);

  writeString(json, "journal");
  json.StartObject();
  writeField(json, "rows_written", snapshot.journal.rows_written);
  writeField(json, "rows_dropped", snapshot.journal.rows_dropped);
  writeField(json, "head", snapshot.journal.head);
  json.EndObject();

  writeString(json, "endpoints");
  json.StartArray();
  for (size_t i = 0; i < load.endpoints.size(); ++i) {
    writeEndpoint(json, load.endpoints[i], snapshot.troubles[i]);
  }
  json.EndArray();
  json.EndObject();
  return std::string(text.GetString(), text.GetSize()) + "\n";
}

} // namespace warmgate::gateway
