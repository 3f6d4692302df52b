#include "tools/trial/tally.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "config/base/json_build.h"

namespace warmgate::trial {

std::optional<Distribution> distributionOf(std::vector<double> samples) {
  if (samples.empty()) {
    return std::nullopt;
  }
  std::sort(samples.begin(), samples.end());
  const auto percentile = [&samples](size_t percent) {
    return samples[(samples.size() * percent + 99) / 100 - 1];
  };
  const double sum = std::accumulate(samples.begin(), samples.end(), 0.0);
  return Distribution{sum / static_cast<double>(samples.size()), percentile(50), percentile(90),
                      percentile(99), samples.back()};
}

void Tally::add(const Record& record, const Slo& slo) {
  const auto outcome = static_cast<size_t>(record.outcome);
  ++offered;
  ++outcomes[outcome];
  qualified += slo.qualifies(record) ? 1 : 0;
  first_start = std::min(first_start, record.scheduled_start);
  last_start = std::max(last_start, record.scheduled_start);
  last_end = std::max(last_end, record.sent() ? record.end : record.scheduled_start);
  lag_s.push_back(toSeconds(record.actual_start - record.scheduled_start));
  if (record.outcome != Outcome::Completed) {
    if (first_failure.empty()) {
      first_failure = fmt::format("{}: {}", kOutcomeNames[outcome], record.detail);
    }
    return;
  }
  prompt_tokens += record.usage->prompt_tokens;
  output_tokens += record.usage->output_tokens;
  if (record.usage->cached_tokens) {
    cached_tokens = cached_tokens.value_or(0) + *record.usage->cached_tokens;
  }
  ttft_s.push_back(toSeconds(*record.ttft));
  if (record.tpot_s) {
    tpot_s.push_back(*record.tpot_s);
  }
}

} // namespace warmgate::trial
