#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/trial/record.h"
#include "tools/trial/slo.h"

namespace warmgate::trial {

struct Distribution {
  double mean = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
};

// Percentiles are by nearest rank. No samples give nothing.
std::optional<Distribution> distributionOf(std::vector<double> samples);

// What a set of records adds up to. Tokens, TTFT and TPOT are those of completed calls.
struct Tally {
  size_t offered = 0;
  std::array<size_t, kOutcomeNames.size()> outcomes{};
  size_t qualified = 0; // Those that kept the limits of the SLO.
  uint64_t prompt_tokens = 0;
  uint64_t output_tokens = 0;
  // Absent if no call reported any.
  std::optional<uint64_t> cached_tokens;
  std::vector<double> ttft_s;
  std::vector<double> tpot_s;
  std::vector<double> lag_s;
  Duration first_start = Duration::max();
  Duration last_start{};
  Duration last_end{};
  std::string first_failure;

  void add(const Record& record, const Slo& slo = {});
  size_t count(Outcome outcome) const { return outcomes[static_cast<size_t>(outcome)]; }
  size_t sent() const { return offered - count(Outcome::ClientScheduleMiss); }
  // Of all offers, the missed ones too.
  double attainment() const {
    return offered == 0 ? 0 : static_cast<double>(qualified) / static_cast<double>(offered);
  }
  // From the last offer's scheduled start until the last call's end.
  Duration drain() const { return last_end - last_start; }
  // From the first offer's scheduled start until the last call's end.
  Duration duration() const { return offered == 0 ? Duration() : last_end - first_start; }
};

} // namespace warmgate::trial
