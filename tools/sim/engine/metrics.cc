#include "tools/sim/engine/metrics.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include <fmt/core.h>

#include "config/source.h"

namespace warmgate::sim {
namespace {

std::string ownText(const std::deque<Engine>& ranks) {
  std::vector<Counters> each;
  std::ranges::transform(ranks, std::back_inserter(each), &Engine::counters);
  std::string text;
  const auto add = [&](std::string_view name, auto counter, std::string_view help) {
    double sum = 0;
    for (const Counters& counters : each) {
      sum += static_cast<double>(counters.*counter);
    }
    const int64_t value = std::llround(sum);
    text += fmt::format("# HELP sim_{0} {1}\n# TYPE sim_{0} {2}\nsim_{0} {3}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("requests_total", &Counters::requests, "Requests taken in.");
  add("requests_aborted_total", &Counters::aborted, "Requests whose client left before the end.");
  add("prompt_tokens_computed_total", &Counters::prompt_tokens_computed, "Prompt tokens computed.");
  add("prompt_tokens_cached_total", &Counters::prompt_tokens_cached,
      "Prompt tokens found in the cache.");
  add("prompt_tokens_received_total", &Counters::prompt_tokens_received,
      "Prompt tokens whose KV came from a prefill engine.");
  add("output_tokens_total", &Counters::output_tokens, "Tokens generated.");
  add("refusals_total", &Counters::refusals,
      "Requests answered 4xx, but not by an injected fault.");
  add("cache_writes_total", &Counters::cache_writes,
      "Requests that cached tokens they had not read.");
  add("cache_write_tokens_total", &Counters::cache_write_tokens,
      "Prompt tokens billed as written.");
  add("cache_read_tokens_total", &Counters::cache_read_tokens, "Prompt tokens billed as read.");
  add("uncached_tokens_total", &Counters::uncached_tokens,
      "Prompt tokens neither read nor written.");
  add("cost_usd_micros_total", &Counters::cost_usd_micros, "The bill, in millionths of a dollar.");
  add("requests_running", &Counters::running, "Requests in the batch.");
  add("requests_waiting", &Counters::waiting, "Requests waiting to join the batch.");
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

std::string vllmText(const Counters& counters, const Options& options, size_t rank) {
  const std::string labels = fmt::format(R"(engine="{}",{})", rank, modelLabel(options));
  // Each rank's line has the blocks of all ranks, and the tokens of one.
  const std::string cache_labels = fmt::format(
      R"(block_size="{}",enable_prefix_caching="True",engine="{}",kv_cache_size_tokens="{}",num_gpu_blocks="{}")",
      options.block_tokens, rank, blockCount(options) * options.block_tokens,
      blockCount(options) * options.ranks);
  return family("vllm:num_requests_running", labels, counters.running, "Requests in the batch.") +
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

std::string sglangText(const Counters& counters, const Options& options, size_t rank) {
  const std::string labels = (options.ranks > 1 ? fmt::format(R"(dp_rank="{}",)", rank) : "") +
                             R"(engine_type="unified",)" + modelLabel(options);
  const std::string ranked =
      fmt::format(R"({},moe_ep_rank="0",pp_rank="0",tp_rank="{}")", labels, rank);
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

std::string metricsText(const std::deque<Engine>& ranks, const Options& options,
                        std::chrono::system_clock::time_point started) {
  std::string text = ownText(ranks);
  if (options.engine == EngineKind::Vllm) {
    const std::chrono::duration<double> start = started.time_since_epoch();
    text += family("process_start_time_seconds", "", start.count(), "Seconds from the epoch.");
  }
  for (size_t rank = 0; rank < ranks.size() && options.engine != EngineKind::Generic; ++rank) {
    // vLLM's server hears from its scheduler only along with a step's tokens.
    const std::string more = options.engine == EngineKind::Vllm
                                 ? vllmText(ranks[rank].countersAtLastStep(), options, rank)
                                 : sglangText(ranks[rank].counters(), options, rank);
    for (std::string_view rest = more; !rest.empty();) {
      // A family is described once.
      if (const std::string_view line = config::takeLine(rest);
          rank == 0 || !line.starts_with('#')) {
        text.append(line).append("\n");
      }
    }
  }
  return text;
}

} // namespace warmgate::sim
