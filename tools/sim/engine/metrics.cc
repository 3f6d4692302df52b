#include "tools/sim/engine/metrics.h"

#include <cmath>
#include <string_view>

#include <fmt/core.h>

namespace warmgate::sim {
namespace {

std::string ownText(const Counters& counters) {
  std::string text;
  const auto add = [&text](std::string_view name, uint64_t value, std::string_view help) {
    text += fmt::format("# HELP sim_{0} {1}\n# TYPE sim_{0} {2}\nsim_{0} {3}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("requests_total", counters.requests, "Requests taken in.");
  add("requests_aborted_total", counters.aborted, "Requests whose client left before the end.");
  add("prompt_tokens_computed_total", counters.prompt_tokens_computed, "Prompt tokens computed.");
  add("prompt_tokens_cached_total", counters.prompt_tokens_cached,
      "Prompt tokens found in the cache.");
  add("prompt_tokens_received_total", counters.prompt_tokens_received,
      "Prompt tokens whose KV came from a prefill engine.");
  add("output_tokens_total", counters.output_tokens, "Tokens generated.");
  add("refusals_total", counters.refusals, "Requests answered 4xx, but not by an injected fault.");
  add("cache_writes_total", counters.cache_writes,
      "Requests that cached tokens they had not read.");
  add("cache_write_tokens_total", counters.cache_write_tokens, "Prompt tokens billed as written.");
  add("cache_read_tokens_total", counters.cache_read_tokens, "Prompt tokens billed as read.");
  add("uncached_tokens_total", counters.uncached_tokens, "Prompt tokens neither read nor written.");
  add("cost_usd_micros_total", std::llround(counters.cost_usd_micros),
      "The bill, in millionths of a dollar.");
  add("requests_running", counters.running, "Requests in the batch.");
  add("requests_waiting", counters.waiting, "Requests waiting to join the batch.");
  return text;
}

// Both engines use Python's client, which writes every value as a float, as in "3.0".
std::string family(std::string_view name, std::string_view labels, auto value,
                   std::string_view help) {
  std::string number = fmt::format("{}", static_cast<double>(value));
  if (number.find_first_of(".e") == std::string::npos) {
    number += ".0";
  }
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{0}{3} {4}\n", name, help,
                     name.ends_with("_total") ? "counter" : "gauge",
                     labels.empty() ? "" : fmt::format("{{{}}}", labels), number);
}

// The calls of a LoRA count under its base model.
std::string modelLabel(const Options& options) {
  std::string label = "model_name=\"";
  for (const char c : options.models.front()) {
    if (c == '"' || c == '\\') {
      label += '\\';
    }
    label += c;
  }
  return label + '"';
}

size_t blockCount(const Options& options) {
  return options.cache_tokens / options.block_tokens;
}

double heldShare(const Counters& counters, const Options& options) {
  return static_cast<double>(counters.held_blocks) / static_cast<double>(blockCount(options));
}

std::string vllmText(const Counters& counters, const Options& options,
                     std::chrono::system_clock::time_point started) {
  const std::string labels = R"(engine="0",)" + modelLabel(options);
  const std::string cache_labels =
      fmt::format(R"(block_size="{}",enable_prefix_caching="True",engine="0",num_gpu_blocks="{}")",
                  options.block_tokens, blockCount(options));
  const std::chrono::duration<double> start = started.time_since_epoch();
  return family("process_start_time_seconds", "", start.count(), "Seconds from the epoch.") +
         family("vllm:num_requests_running", labels, counters.running, "Requests in the batch.") +
         family("vllm:num_requests_waiting", labels, counters.waiting, "Requests in the queue.") +
         family("vllm:kv_cache_usage_perc", labels, heldShare(counters, options),
                "The share of blocks that running requests hold, from 0 to 1.") +
         family("vllm:prefix_cache_queries_total", labels, counters.prompt_tokens_admitted,
                "Prompt tokens looked for in the cache.") +
         family("vllm:prefix_cache_hits_total", labels, counters.prompt_tokens_cached,
                "Prompt tokens found in the cache.") +
         family("vllm:prompt_tokens_total", labels, counters.prompt_tokens_prefilled,
                "Prompt tokens, cached or not, of requests that reached their first token.") +
         family("vllm:prompt_tokens_by_source_total", labels + R"(,source="external_kv_transfer")",
                counters.prompt_tokens_received, "Prompt tokens, by where their KV came from.") +
         family("vllm:generation_tokens_total", labels, counters.output_tokens,
                "Tokens generated.") +
         family("vllm:cache_config_info", cache_labels, 1, "The cache's settings.");
}

std::string sglangText(const Counters& counters, const Options& options) {
  const std::string labels = R"(engine_type="unified",)" + modelLabel(options);
  const std::string ranked = labels + R"(,moe_ep_rank="0",pp_rank="0",tp_rank="0")";
  std::string text =
      family("sglang:num_running_reqs", ranked, counters.running, "Requests in the batch.") +
      family("sglang:num_queue_reqs", ranked, counters.waiting, "Requests in the queue.") +
      family("sglang:token_usage", ranked, heldShare(counters, options),
             "The share of the cache that running requests hold, from 0 to 1.") +
      family("sglang:max_total_num_tokens", ranked, blockCount(options) * options.block_tokens,
             "The size of the cache.");
  // SGLang has no series for a counter until it first adds to it.
  if (counters.prompt_tokens_finished > 0) {
    text += family("sglang:prompt_tokens_total", labels, counters.prompt_tokens_finished,
                   "Prompt tokens, cached or not, of finished requests.");
  }
  if (counters.cached_tokens_finished > 0) {
    text += family("sglang:cached_tokens_total", R"(cache_source="device",)" + labels,
                   counters.cached_tokens_finished, "Cached prompt tokens of finished requests.");
  }
  return text;
}

} // namespace

std::string metricsText(const Engine& engine, const Options& options,
                        std::chrono::system_clock::time_point started) {
  const Counters counters = engine.counters();
  std::string text = ownText(counters);
  if (options.engine == EngineKind::Vllm) {
    // vLLM's server hears from its scheduler only along with a step's tokens.
    text += vllmText(engine.countersAtLastStep(), options, started);
  } else if (options.engine == EngineKind::Sglang) {
    text += sglangText(counters, options);
  }
  return text;
}

} // namespace warmgate::sim
