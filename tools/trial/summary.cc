#include "tools/trial/summary.h"

#include <cmath>

#include <fmt/core.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include "tools/trial/json_fields.h"

namespace warmgate::trial {
namespace {

using Writer = rapidjson::PrettyWriter<rapidjson::StringBuffer>;

void putDistribution(Writer& json, const char* key, const std::vector<double>& samples) {
  json.Key(key);
  const auto distribution = distributionOf(samples);
  if (!distribution) {
    json.Null();
    return;
  }
  json.StartObject();
  put(json, "mean", distribution->mean);
  put(json, "p50", distribution->p50);
  put(json, "p90", distribution->p90);
  put(json, "p99", distribution->p99);
  put(json, "max", distribution->max);
  json.EndObject();
}

void putCounts(Writer& json, const Tally& tally) {
  put(json, "offered", tally.offered);
  put(json, "sent", tally.sent());
  put(json, "completed", tally.count(Outcome::Completed));
  put(json, "prompt_tokens", tally.prompt_tokens);
  put(json, "cached_tokens", tally.cached_tokens);
  put(json, "output_tokens", tally.output_tokens);
}

void putMeasurements(Writer& json, const Tally& tally) {
  json.Key("outcomes");
  json.StartObject();
  for (size_t index = 0; index < kOutcomeNames.size(); ++index) {
    put(json, kOutcomeNames[index], tally.outcomes[index]);
  }
  json.EndObject();
  const double duration_s = toSeconds(tally.duration());
  const auto per_second = [duration_s](uint64_t count) {
    return duration_s > 0 ? static_cast<double>(count) / duration_s : 0;
  };
  put(json, "duration_s", duration_s);
  put(json, "completed_per_s", per_second(tally.count(Outcome::Completed)));
  put(json, "output_tokens_per_s", per_second(tally.output_tokens));
  putDistribution(json, "ttft_s", tally.ttft_s);
  putDistribution(json, "tpot_s", tally.tpot_s);
}

std::string describe(std::string_view label, const std::vector<double>& samples_s) {
  const auto distribution = distributionOf(samples_s);
  if (!distribution) {
    return {};
  }
  const auto time = [](double seconds) {
    return describeDuration(Duration(std::llround(seconds * 1e6)));
  };
  return fmt::format("{}: p50 {}, p90 {}, p99 {}\n", label, time(distribution->p50),
                     time(distribution->p90), time(distribution->p99));
}

} // namespace

std::string summaryJson(const Summary& summary, const Options& options) {
  rapidjson::StringBuffer text;
  Writer json(text);
  json.SetIndent(' ', 2);
  json.StartObject();
  put(json, "trial_id", summary.trial_id);
  put(json, "url", options.url.origin() + options.url.path);
  put(json, "model", options.model);
  put(json, "workload", nameOf(options.workload.kind));
  put(json, "rate", options.workload.rate);
  put(json, "seed", options.workload.seed);
  put(json, "accounting", nameOf(options.accounting));
  put(json, "valid", summary.valid());
  put(json, "interrupted", summary.interrupted);
  putCounts(json, summary.measured);
  putMeasurements(json, summary.measured);
  json.Key("warmup");
  json.StartObject();
  putCounts(json, summary.warmup);
  json.EndObject();
  json.Key("client");
  json.StartObject();
  put(json, "cpu_s", summary.client_cpu);
  put(json, "peak_memory_bytes", summary.client_peak_bytes);
  putDistribution(json, "scheduling_lag_s", summary.measured.lag_s);
  json.EndObject();
  json.EndObject();
  return std::string(text.GetString()) + '\n';
}

std::string summaryText(const Summary& summary) {
  const Tally& tally = summary.measured;
  std::string text =
      fmt::format("{} offered, {} sent, {} completed in {}\n", tally.offered, tally.sent(),
                  tally.count(Outcome::Completed), describeDuration(tally.duration()));
  text += describe("TTFT", tally.ttft_s) + describe("TPOT", tally.tpot_s);
  text += describe("Scheduling lag", tally.lag_s);
  if (tally.cached_tokens) {
    text +=
        fmt::format("Cached: {} of {} prompt tokens\n", *tally.cached_tokens, tally.prompt_tokens);
  }
  if (!tally.first_failure.empty()) {
    text += fmt::format("First failure: {}\n", tally.first_failure);
  }
  if (!summary.valid()) {
    text += summary.interrupted ? "Invalid: the trial was interrupted\n"
                                : "Invalid: offers were past --max-lag or --max-in-flight\n";
  }
  return text;
}

} // namespace warmgate::trial
