#include "tools/trial/summary.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "config/base/json_build.h"

namespace warmgate::trial {
namespace {

// The client has one thread.
constexpr double kBusyShare = 0.9;
// In a shorter trial, start-up dominates the CPU time.
constexpr Duration kLeastTimeToJudge = std::chrono::seconds(1);

Json distributionJson(const std::vector<double>& samples) {
  const auto spread = distributionOf(samples);
  if (!spread) {
    return {};
  }
  return jsonObject({{"mean", spread->mean},
                     {"p50", spread->p50},
                     {"p90", spread->p90},
                     {"p99", spread->p99},
                     {"max", spread->max}});
}

double perSecond(uint64_t count, const Tally& tally) {
  const double duration_s = toSeconds(tally.duration());
  return duration_s > 0 ? static_cast<double>(count) / duration_s : 0;
}

Json outcomesJson(const Tally& tally) {
  Json outcomes = jsonObject({});
  for (size_t index = 0; index < kOutcomeNames.size(); ++index) {
    addMembers(outcomes, {{kOutcomeNames[index], tally.outcomes[index]}});
  }
  return outcomes;
}

// Nearest-rank percentiles, close together in the tail, where admission puts its cost.
Json percentilesJson(std::vector<double> samples) {
  std::ranges::sort(samples);
  Json json = jsonObject({});
  for (const size_t permille : {100, 250, 500, 600, 700, 750, 800, 850, 900, 950, 990, 999, 1000}) {
    if (!samples.empty()) {
      addMembers(json, {{fmt::format("p{:g}", static_cast<double>(permille) / 10),
                         samples[(samples.size() * permille + 999) / 1000 - 1]}});
    }
  }
  return json;
}

Json agentsJson(const Summary& summary) {
  const AgentTally& agents = summary.agents;
  return jsonObject({{"turns_per_s", agents.turnsPerSecond(summary.measured)},
                     {"sessions_finished", agents.sessionSeconds().size()},
                     {"sessions_unfinished", agents.unfinishedSessions()},
                     {"session_s", distributionJson(agents.sessionSeconds())},
                     {"ttft_s", percentilesJson(summary.measured.ttft_s)}});
}

Json clientJson(const Summary& summary, const Options& options) {
  const std::vector<std::string> limits = summary.clientLimits(options.max_lag);
  return jsonObject({{"cpu_s", summary.client.cpu},
                     {"wall_s", summary.client.wall},
                     {"peak_memory_bytes", summary.client.peak_bytes},
                     {"scheduling_lag_s", distributionJson(summary.measured.lag_s)},
                     {"was_limit", !limits.empty()},
                     {"limits", jsonList(limits)}});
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

std::vector<std::string> Summary::clientLimits(Duration max_lag) const {
  std::vector<std::string> limits = client.network_limits;
  const size_t missed =
      warmup.count(Outcome::ClientScheduleMiss) + measured.count(Outcome::ClientScheduleMiss);
  if (missed > 0) {
    limits.push_back(fmt::format("{} offers were past --max-lag or --max-in-flight", missed));
  }
  if (const auto lag = distributionOf(measured.lag_s); lag && lag->p99 > toSeconds(max_lag) / 2) {
    limits.emplace_back("over 1% of the offers were later than half of --max-lag");
  }
  if (client.wall >= kLeastTimeToJudge && client.cpu > kBusyShare * client.wall) {
    limits.push_back(fmt::format("it used {:.0f}% of its one core",
                                 100 * toSeconds(client.cpu) / toSeconds(client.wall)));
  }
  return limits;
}

Json countsJson(const Tally& tally) {
  return jsonObject({{"offered", tally.offered},
                     {"sent", tally.sent()},
                     {"completed", tally.count(Outcome::Completed)},
                     {"prompt_tokens", tally.prompt_tokens},
                     {"cached_tokens", tally.cached_tokens},
                     {"output_tokens", tally.output_tokens}});
}

Json figuresJson(const Summary& summary, const Slo& slo) {
  const Tally& tally = summary.measured;
  Json json = countsJson(tally);
  addMembers(json, {{"qualified", tally.qualified},
                    {"attainment", tally.attainment()},
                    {"target", slo.json()},
                    {"target_met", summary.meets(slo)},
                    {"valid", summary.valid()},
                    {"interrupted", summary.interrupted},
                    {"outcomes", outcomesJson(tally)},
                    {"duration_s", tally.duration()},
                    {"completed_per_s", perSecond(tally.count(Outcome::Completed), tally)},
                    {"output_tokens_per_s", perSecond(tally.output_tokens, tally)},
                    {"qualified_per_s", perSecond(tally.qualified, tally)},
                    {"ttft_s", distributionJson(tally.ttft_s)},
                    {"tpot_s", distributionJson(tally.tpot_s)}});
  return json;
}

Json summaryJson(const Summary& summary, const Options& options) {
  Json json = figuresJson(summary, options.slo);
  addMembers(json, {{"trial_id", summary.trial_id},
                    {"rate", options.workload.rate},
                    {"accounting", nameOf(options.accounting)},
                    {"client", clientJson(summary, options)}});
  if (!summary.agents.empty()) {
    addMembers(json, {{"agents", agentsJson(summary)}});
  }
  return json;
}

std::string summaryText(const Summary& summary, const Options& options) {
  const Tally& tally = summary.measured;
  std::string text =
      fmt::format("{} offered, {} sent, {} completed in {}\n", tally.offered, tally.sent(),
                  tally.count(Outcome::Completed), describeDuration(tally.duration()));
  text += fmt::format("Attainment: {:.4g}%, for a target of {:.4g}%\n", 100 * tally.attainment(),
                      100 * options.slo.target());
  text +=
      fmt::format("In a second: {:.4g} completed, {:.4g} within the limits, {:.0f} output tokens\n",
                  perSecond(tally.count(Outcome::Completed), tally),
                  perSecond(tally.qualified, tally), perSecond(tally.output_tokens, tally));
  text += describe("TTFT", tally.ttft_s) + describe("TPOT", tally.tpot_s);
  if (const auto waits = distributionOf(tally.ttft_s); waits && !summary.agents.empty()) {
    text += fmt::format(
        "Agents: {:.4g} turns a second, {} sessions finished, longest TTFT {:.3g} s\n",
        summary.agents.turnsPerSecond(tally), summary.agents.sessionSeconds().size(), waits->max);
    text += describe("Session time", summary.agents.sessionSeconds());
  }
  text += describe("Scheduling lag", tally.lag_s);
  if (tally.cached_tokens) {
    text +=
        fmt::format("Cached: {} of {} prompt tokens\n", *tally.cached_tokens, tally.prompt_tokens);
  }
  if (!tally.first_failure.empty()) {
    text += fmt::format("First failure: {}\n", tally.first_failure);
  }
  if (options.accounting == Accounting::Usage) {
    text += "Output tokens are the server's own count, and were not checked one by one\n";
  }
  for (const std::string& limit : summary.clientLimits(options.max_lag)) {
    text += fmt::format("The client was the limit: {}\n", limit);
  }
  if (!summary.valid()) {
    text += summary.interrupted ? "Invalid: the trial was interrupted\n"
                                : "Invalid: not every offer was sent\n";
  }
  return text;
}

} // namespace warmgate::trial
