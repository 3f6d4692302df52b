#pragma once

#include <cstdint>

namespace warmgate::sim {

struct Counters {
  uint64_t requests = 0; // Taken in, which a refused request is not.
  uint64_t aborted = 0;  // Their client left before the response ended.
  uint64_t prompt_tokens_computed = 0;
  uint64_t prompt_tokens_cached = 0;
  uint64_t prompt_tokens_received = 0; // From a prefill engine.
  // Engines count a whole prompt at different moments: as its request joins the batch, as it gets
  // its first token, or as it gets its last.
  uint64_t prompt_tokens_admitted = 0;
  uint64_t prompt_tokens_prefilled = 0;
  uint64_t prompt_tokens_finished = 0;
  uint64_t cached_tokens_finished = 0;
  uint64_t output_tokens = 0;
  uint64_t refusals = 0;     // Answered 4xx, but not by an injected fault.
  uint64_t cache_writes = 0; // Requests that cached tokens which they had not read.
  uint64_t cache_write_tokens = 0;
  uint64_t cache_read_tokens = 0;
  uint64_t uncached_tokens = 0; // Neither read nor written.
  double cost_usd_micros = 0;
  uint64_t running = 0;
  uint64_t waiting = 0;
  uint64_t held_blocks = 0; // By running requests.
};

} // namespace warmgate::sim
