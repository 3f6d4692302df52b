#include "gateway/upstream/engine_metrics.h"

#include <algorithm>
#include <charconv>

namespace warmgate::router {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr double kLargestValue = 1e15;

std::optional<double> numberIn(std::string_view text) {
  double value = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), value).ec == std::errc();
  return is_number && value >= 0 && value <= kLargestValue ? std::optional(value) : std::nullopt;
}

// One line of Prometheus's text format.
struct Sample {
  std::string_view name;
  std::string_view labels; // From the opening brace on.
  std::optional<double> value;

  explicit Sample(std::string_view line) : name(line.substr(0, line.find_first_of("{ "))) {
    line.remove_prefix(name.size());
    labels = line.starts_with('{') ? line.substr(0, line.rfind('}') + 1) : "";
    line.remove_prefix(labels.size());
    value = numberIn(line.substr(std::min(line.find_first_not_of(' '), line.size())));
  }

  std::optional<double> label(std::string_view key) const {
    for (size_t at = labels.find(key); at != kNone; at = labels.find(key, at + 1)) {
      const std::string_view rest = labels.substr(at + key.size());
      if ((labels[at - 1] == '{' || labels[at - 1] == ',') && rest.starts_with("=\"")) {
        return numberIn(rest.substr(2));
      }
    }
    return std::nullopt;
  }

  // SGLang can repeat a figure for each rank that holds a slice of the same model.
  bool isRepeat() const { return label("tp_rank") > 0 || label("pp_rank") > 0; }
};

void add(std::optional<double>& sum, std::optional<double> more) {
  sum = more ? std::min(sum.value_or(0) + *more, kLargestValue) : sum;
}

} // namespace

// An endpoint with data-parallel ranks has a line for each. Its memory is full only if all are.
EngineMetrics EngineMetrics::parse(std::string_view page) {
  EngineMetrics metrics;
  std::optional<double> usage;
  std::optional<double> waiting;
  std::optional<double> tokens;
  while (!page.empty()) {
    const std::string_view line = page.substr(0, page.find('\n'));
    page.remove_prefix(std::min(line.size() + 1, page.size()));
    const Sample sample(line);
    const std::string_view name = sample.name;
    if (!sample.value || sample.isRepeat()) {
      continue;
    }
    if (name == "vllm:kv_cache_usage_perc" || name == "vllm:gpu_cache_usage_perc" ||
        name == "sglang:token_usage") {
      usage = std::min(usage.value_or(1), *sample.value);
    } else if (name == "vllm:num_requests_waiting" || name == "sglang:num_queue_reqs") {
      add(waiting, sample.value);
    } else if (name == "vllm:prompt_tokens_total" || name == "sglang:prompt_tokens_total") {
      add(metrics.prompt_tokens, sample.value);
    } else if (name == "sglang:max_total_num_tokens") {
      add(tokens, sample.value);
    } else if (name == "vllm:cache_config_info") {
      add(tokens,
          sample.label("num_gpu_blocks").value_or(0) * sample.label("block_size").value_or(0));
    } else if (name == "process_start_time_seconds") {
      metrics.started_at = sample.value;
    }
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

} // namespace warmgate::router
