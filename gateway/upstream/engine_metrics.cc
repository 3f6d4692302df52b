#include "gateway/upstream/engine_metrics.h"

#include <algorithm>
#include <map>

#include "config/base/prometheus.h"
#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

constexpr double kLargestValue = 1e15;

// One rank's figures. SGLang repeats them for each process that holds a slice of the model.
struct Gauges {
  std::optional<double> usage;
  double waiting = 0;
  std::optional<double> tokens;
  double tokens_of_all = 0; // vLLM's count of blocks is the sum over its ranks.
  bool is_asleep = false;

  // Whether the sample is one of these.
  bool read(const MetricSample& sample) {
    const std::string_view name = sample.name();
    if (name == "vllm:kv_cache_usage_perc" || name == "vllm:gpu_cache_usage_perc" ||
        name == "sglang:token_usage") {
      usage = std::max(usage.value_or(0), std::min(sample.value, 1.0));
    } else if (name == "vllm:num_requests_waiting" || name == "sglang:num_queue_reqs") {
      waiting = std::max(waiting, sample.value);
    } else if (name == "sglang:max_total_num_tokens") {
      tokens = sample.value;
    } else if (name == "vllm:cache_config_info") {
      tokens = sample.label("kv_cache_size_tokens");
      tokens_of_all =
          sample.label("num_gpu_blocks").value_or(0) * sample.label("block_size").value_or(0);
    } else if (name == "vllm:engine_sleep_state") {
      is_asleep |= config::contains(sample.series, R"(sleep_state="awake")") && sample.value == 0;
    } else {
      return false;
    }
    return true;
  }
};

std::optional<double> rankOf(const MetricSample& sample) {
  const std::optional<double> rank =
      sample.label(sample.name().starts_with("vllm") ? "engine" : "dp_rank");
  return rank >= 0 ? rank : std::nullopt;
}

bool isInRange(double value) {
  return value >= 0 && value <= kLargestValue;
}

void add(std::optional<double>& sum, double more) {
  sum = isInRange(more) ? std::min(sum.value_or(0) + more, kLargestValue) : sum;
}

} // namespace

EngineMetrics EngineMetrics::parse(std::string_view page, std::optional<size_t> rank) {
  std::vector<MetricSample> samples = samplesIn(page);
  std::map<double, Gauges> by_rank;
  std::erase_if(samples, [&by_rank](const MetricSample& sample) {
    return !isInRange(sample.value) ||
           (Gauges().read(sample) && by_rank[rankOf(sample).value_or(0)].read(sample));
  });
  EngineMetrics metrics{.ranks = by_rank.size()};
  // The labels count over a whole deployment, and the header within one server.
  const double label =
      (by_rank.empty() ? 0 : by_rank.begin()->first) + static_cast<double>(rank.value_or(0));
  std::optional<double> usage;
  std::optional<double> waiting;
  std::optional<double> tokens;
  for (const auto& [number, gauges] : by_rank) {
    if (!rank || number == label) {
      // The memory of several ranks is full only if all of it is.
      usage = gauges.usage ? std::min(usage.value_or(1), *gauges.usage) : usage;
      add(waiting, gauges.waiting);
      add(tokens,
          gauges.tokens.value_or(gauges.tokens_of_all / static_cast<double>(by_rank.size())));
      metrics.is_asleep |= gauges.is_asleep;
    }
  }
  double worker_blocks = 0;
  double block_tokens = 0;
  for (const MetricSample& sample : samples) {
    const std::string_view name = sample.name();
    if (rank && rankOf(sample).value_or(label) != label) {
      continue;
    }
    if (name == "vllm:prompt_tokens_total" || name == "sglang:prompt_tokens_total") {
      add(metrics.prompt_tokens, sample.value);
    } else if (name == "vllm:generation_tokens_total" || name == "sglang:generation_tokens_total") {
      add(metrics.output_tokens, sample.value);
    } else if (name == "dynamo_frontend_model_total_kv_blocks") {
      worker_blocks = sample.value;
    } else if (name == "dynamo_frontend_model_kv_cache_block_size") {
      block_tokens = sample.value;
    } else if (name == "process_start_time_seconds") {
      metrics.started_at = sample.value;
    }
  }
  if (const double size = worker_blocks * block_tokens; size >= 1 && isInRange(size)) {
    metrics.worker_tokens = static_cast<size_t>(size);
  }
  if (usage) {
    metrics.kv = {*usage, static_cast<size_t>(waiting.value_or(0)),
                  tokens >= 1 ? std::optional(static_cast<size_t>(tokens.value_or(0)))
                              : std::nullopt};
    // SGLang has no such line until its first request.
    metrics.prompt_tokens = metrics.prompt_tokens.value_or(0);
  }
  return metrics;
}

bool EngineMetrics::showsRestartSince(const EngineMetrics& earlier) const {
  if (started_at && earlier.started_at) {
    return *started_at > *earlier.started_at;
  }
  return prompt_tokens && earlier.prompt_tokens && *prompt_tokens < *earlier.prompt_tokens;
}

} // namespace warmgate::gateway
