#include "gateway/upstream/engine_metrics.h"

#include <algorithm>

#include "config/base/prometheus.h"

namespace warmgate::gateway {
namespace {

constexpr double kLargestValue = 1e15;

// SGLang can repeat a figure for each rank that holds a slice of the same model.
bool isRepeat(const MetricSample& sample) {
  return sample.label("tp_rank") > 0 || sample.label("pp_rank") > 0;
}

bool isInRange(double value) {
  return value >= 0 && value <= kLargestValue;
}

void add(std::optional<double>& sum, double more) {
  sum = isInRange(more) ? std::min(sum.value_or(0) + more, kLargestValue) : sum;
}

} // namespace

// An endpoint with data-parallel ranks has a line for each. Its memory is full only if all are.
EngineMetrics EngineMetrics::parse(std::string_view page) {
  EngineMetrics metrics;
  std::optional<double> usage;
  std::optional<double> waiting;
  std::optional<double> tokens;
  double worker_blocks = 0;
  double block_tokens = 0;
  for (const MetricSample& sample : samplesIn(page)) {
    const std::string_view name = sample.name();
    if (!isInRange(sample.value) || isRepeat(sample)) {
      continue;
    }
    if (name == "vllm:kv_cache_usage_perc" || name == "vllm:gpu_cache_usage_perc" ||
        name == "sglang:token_usage") {
      usage = std::min(usage.value_or(1), sample.value);
    } else if (name == "vllm:num_requests_waiting" || name == "sglang:num_queue_reqs") {
      add(waiting, sample.value);
    } else if (name == "vllm:prompt_tokens_total" || name == "sglang:prompt_tokens_total") {
      add(metrics.prompt_tokens, sample.value);
    } else if (name == "vllm:generation_tokens_total" || name == "sglang:generation_tokens_total") {
      add(metrics.output_tokens, sample.value);
    } else if (name == "sglang:max_total_num_tokens") {
      add(tokens, sample.value);
    } else if (name == "vllm:cache_config_info") {
      add(tokens,
          sample.label("num_gpu_blocks").value_or(0) * sample.label("block_size").value_or(0));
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
