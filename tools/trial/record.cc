#include "tools/trial/record.h"

#include <algorithm>

#include "config/base/json_build.h"

namespace warmgate::trial {
namespace {

constexpr uint64_t kLargestStatus = 999;

} // namespace

std::string jsonLine(const Record& record) {
  Json json = jsonObject({{"sequence", record.sequence},
                          {"client_rid", record.client_rid},
                          {"sent", record.sent()},
                          {"outcome", nameOf(record.outcome)},
                          {"scheduled_start_s", record.scheduled_start}});
  if (!record.session.empty()) {
    addMembers(json, {{"session", record.session}});
  }
  if (!record.detail.empty()) {
    addMembers(json, {{"detail", record.detail}});
  }
  if (record.sent()) {
    const std::optional<Usage>& usage = record.usage;
    addMembers(json, {{"actual_start_s", record.actual_start},
                      {"end_s", record.end},
                      {"status", record.status},
                      {"prompt_tokens", usage ? toJson(usage->prompt_tokens) : Json()},
                      {"cached_tokens", usage ? toJson(usage->cached_tokens) : Json()},
                      {"output_tokens", usage ? toJson(usage->output_tokens) : Json()},
                      {"output_events", record.output_events},
                      {"ttft_s", record.ttft},
                      {"tpot_s", record.tpot_s}});
  }
  return json.compact() + '\n';
}

Result<Record> parseRecord(std::string_view line) {
  const auto parsed = Json::parse(line);
  if (!parsed) {
    return fail(parsed.error());
  }
  const Json& json = *parsed;
  const auto* outcome = std::ranges::find(kOutcomeNames, json["outcome"].text);
  const auto sequence = json["sequence"].count();
  if (outcome == kOutcomeNames.end() || !sequence || json["client_rid"].text.empty()) {
    return fail("it lacks a sequence, a client_rid or a known outcome");
  }
  Record record{.sequence = *sequence,
                .client_rid = json["client_rid"].text,
                .scheduled_start = timeIn(json["scheduled_start_s"]).value_or(Duration()),
                .actual_start = timeIn(json["actual_start_s"]).value_or(Duration()),
                .end = timeIn(json["end_s"]).value_or(Duration()),
                .outcome = static_cast<Outcome>(outcome - kOutcomeNames.begin()),
                .detail = json["detail"].text,
                .ttft = timeIn(json["ttft_s"]),
                .tpot_s = json["tpot_s"].number(),
                .output_events = json["output_events"].count().value_or(0)};
  if (record.sent() != json["sent"].isTrue()) {
    return fail("its outcome contradicts `sent`");
  }
  if (const auto status = json["status"].count()) {
    record.status = static_cast<int>(std::min(*status, kLargestStatus));
  }
  if (const auto prompt_tokens = json["prompt_tokens"].count()) {
    record.usage = {*prompt_tokens, json["output_tokens"].count().value_or(0),
                    json["cached_tokens"].count()};
  }
  if (record.outcome == Outcome::Completed && !(record.usage && record.ttft && record.status)) {
    return fail("it is completed, but lacks its status, tokens or TTFT");
  }
  return record;
}

} // namespace warmgate::trial
