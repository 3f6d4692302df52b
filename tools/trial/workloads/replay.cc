#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/random.h"
#include "tools/trial/workloads/trace_file.h"

namespace warmgate::trial {
namespace {

// Mooncake's clock ticks every three seconds, so about ten unrelated calls have each timestamp.
// Sending them at once would invent bursts, so each gets a random time before the next tick.
std::vector<double> spreadTimes(std::span<const TracedCall> calls, Random& random) {
  std::vector<double> times;
  double tick = 1;
  for (size_t first = 0; first < calls.size(); first = times.size()) {
    const double stamp = calls[first].timestamp;
    size_t end = first;
    while (end < calls.size() && calls[end].timestamp == stamp) {
      ++end;
    }
    if (end < calls.size()) {
      tick = calls[end].timestamp - stamp;
    }
    const double start = stamp - calls.front().timestamp;
    while (times.size() < end) {
      times.push_back(end - first == 1 ? start : start + tick * random.fraction());
    }
  }
  std::sort(times.begin(), times.end());
  return times;
}

size_t needed(const WorkloadOptions& options) {
  return options.warmup + options.requests;
}

class Replay final : public Planner {
public:
  Replay(std::vector<TracedCall> calls, const WorkloadOptions& options)
      : calls_(std::move(calls)), output_scale_(options.output_scale.value()) {
    Random random(options.seed);
    salt_ = random.next();
    next_ = random.between(0, calls_.size() - needed(options));
    times_ = spreadTimes(calls_, random);
    start_ = times_[next_];
    const double span = times_[next_ + needed(options) - 1] - start_;
    time_scale_ = span > 0 ? static_cast<double>(needed(options) - 1) / span : 0;
  }

  Plan next() override {
    const TracedCall& call = calls_[next_];
    const double output = std::round(static_cast<double>(call.output_tokens) * output_scale_);
    Plan plan{.at = (times_[next_] - start_) * time_scale_,
              .output_tokens = static_cast<size_t>(std::max(output, 1.0))};
    size_t tokens_left = call.input_tokens;
    for (const uint64_t id : call.block_ids) {
      plan.passages.push_back(
          {Random(id ^ salt_).next(), std::min(tokens_left, kTraceBlockTokens)});
      tokens_left -= plan.passages.back().tokens;
    }
    ++next_;
    return plan;
  }

private:
  std::vector<TracedCall> calls_;
  double output_scale_;
  std::vector<double> times_;
  uint64_t salt_ = 0;
  size_t next_ = 0;
  double start_ = 0;
  double time_scale_ = 0;
};

} // namespace

Result<std::unique_ptr<Planner>> planReplay(const WorkloadOptions& options) {
  auto calls = readTrace(options.trace);
  if (!calls) {
    return fail(calls.error());
  }
  if (calls->size() < needed(options)) {
    return fail(fmt::format("the trace {} has {} calls, and {} are needed", options.trace.string(),
                            calls->size(), needed(options)));
  }
  return std::make_unique<Replay>(std::move(*calls), options);
}

} // namespace warmgate::trial
