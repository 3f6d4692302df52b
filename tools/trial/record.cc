#include "tools/trial/record.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "tools/trial/json_fields.h"

namespace warmgate::trial {

std::string jsonLine(const Record& record) {
  rapidjson::StringBuffer text;
  rapidjson::Writer<rapidjson::StringBuffer> json(text);
  json.StartObject();
  put(json, "sequence", record.sequence);
  put(json, "client_rid", record.client_rid);
  put(json, "sent", record.sent());
  put(json, "outcome", kOutcomeNames[static_cast<size_t>(record.outcome)]);
  if (!record.detail.empty()) {
    put(json, "detail", record.detail);
  }
  put(json, "scheduled_start_s", record.scheduled_start);
  if (record.sent()) {
    const std::optional<Usage>& usage = record.usage;
    put(json, "actual_start_s", record.actual_start);
    put(json, "end_s", record.end);
    put(json, "status", record.status);
    put(json, "prompt_tokens", usage ? std::optional(usage->prompt_tokens) : std::nullopt);
    put(json, "cached_tokens", usage ? usage->cached_tokens : std::nullopt);
    put(json, "output_tokens", usage ? std::optional(usage->output_tokens) : std::nullopt);
    put(json, "ttft_s", record.ttft);
    put(json, "tpot_s", record.tpot_s);
  }
  json.EndObject();
  return std::string(text.GetString()) + '\n';
}

} // namespace warmgate::trial
