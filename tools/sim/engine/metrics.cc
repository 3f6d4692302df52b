#include "tools/sim/engine/metrics.h"

#include <cmath>
#include <string_view>

#include <fmt/core.h>

namespace warmgate::sim {

std::string metricsText(const Counters& counters) {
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

} // namespace warmgate::sim
