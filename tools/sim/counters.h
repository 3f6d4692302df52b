#pragma once

#include <cstdint>

namespace warmgate::sim {

struct Counters {
  uint64_t requests = 0; // Taken in, which a refused request is not.
  uint64_t aborted = 0;  // Their client left before the response ended.
  uint64_t prompt_tokens_computed = 0;
  uint64_t prompt_tokens_cached = 0;
  uint64_t output_tokens = 0;
  uint64_t running = 0;
  uint64_t waiting = 0;
};

} // namespace warmgate::sim
