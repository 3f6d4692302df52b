#include "tools/sim/metrics.h"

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
  add("output_tokens_total", counters.output_tokens, "Tokens generated.");
  add("requests_running", counters.running, "Requests in the batch.");
  add("requests_waiting", counters.waiting, "Requests waiting to join the batch.");
  return text;
}

} // namespace warmgate::sim
