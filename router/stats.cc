#include "router/stats.h"

#include <algorithm>

namespace warmgate::router {

void Histogram::add(Duration sample) {
  ++counts[std::ranges::lower_bound(kBoundsMicros, sample.count()) - kBoundsMicros.begin()];
  sum += sample;
}

Histogram Histogram::since(const Histogram& earlier) const {
  Histogram recent{.sum = sum - earlier.sum};
  std::ranges::transform(counts, earlier.counts, recent.counts.begin(), std::minus());
  return recent;
}

std::optional<Duration> Histogram::quantile(double share) const {
  double rank = share * static_cast<double>(total());
  for (size_t i = 0; rank > 0 && i < kBoundsMicros.size(); ++i) {
    const auto count = static_cast<double>(counts[i]);
    if (rank <= count) {
      const int64_t lower = i > 0 ? kBoundsMicros[i - 1] : 0;
      const auto width = static_cast<double>(kBoundsMicros[i] - lower);
      return Duration(lower + static_cast<int64_t>(width * rank / count));
    }
    rank -= count;
  }
  return rank > 0 ? std::optional(Duration(kBoundsMicros.back())) : std::nullopt;
}

void Counters::countCall(const Outcome& outcome, const Decision& decision) {
  if (outcome.reason) {
    ++reasons[static_cast<size_t>(*outcome.reason)];
  }
  ++terminals[static_cast<size_t>(journal::terminalOf(outcome.reason))];
  duration.add(outcome.total);
  if (outcome.ttft) {
    ttft.add(*outcome.ttft);
  }
  if (decision.gate) {
    ++verdicts[static_cast<size_t>(*decision.gate)];
  }
  if (decision.gate == journal::Verdict::Held) {
    held.add(decision.waited(journal::Code::PrefixHeld));
  }
  if (outcome.reply != nullptr) {
    const journal::Usage& usage = outcome.reply->cost.usage;
    input_tokens += usage.input_tokens.value_or(0);
    output_tokens += usage.output_tokens.value_or(0);
    cache_read_tokens += usage.cache_read_tokens.value_or(0);
    cache_write_tokens += usage.cache_write_tokens.value_or(0);
  }
}

void Counters::countPrewarm(const PrewarmResult& result) {
  ++prewarms[static_cast<size_t>(result.ended)];
  prewarm_input_tokens += result.reply.cost.usage.input_tokens.value_or(0);
}

} // namespace warmgate::router
