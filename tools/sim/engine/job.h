#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "config/base/units.h"
#include "tools/sim/engine/tokens.h"

namespace warmgate::sim {

using JobId = uint64_t;

// The start of a prompt. Its key stands for those tokens and the settings that bear on them.
struct Prefix {
  size_t tokens = 0;
  uint64_t key = 0;
};

struct CacheWrite {
  Prefix prefix;
  Duration lifetime{};
  bool at_long_price = false;
};

// Where a provider looks for a prompt in its cache, and what it leaves there.
struct CachePlan {
  std::vector<Prefix> lookups;
  std::vector<CacheWrite> writes; // Shortest first.
  bool ages_from_arrival = false; // Rather than from the end of the prefill.
};

// What the cache did with a prompt's tokens.
struct CacheUse {
  size_t read = 0;
  size_t written = 0;
  size_t written_long = 0; // The part of `written` that has the long lifetime's price.
};

// As multiples of the price of an uncached input token.
struct CachePrices {
  double read = 0.1;
  double write = 1;
  double long_write = 1;
};

// What a request asks of the engine, whichever API it came through.
struct Job {
  std::vector<Token> prompt; // Not empty.
  size_t output_tokens = 1;  // With 0, the job ends with its prefill.
  uint64_t salt = 0;         // Only jobs with the same salt share blocks.
  CachePlan cache_plan;      // Takes the place of blocks at a provider.
  CachePrices prices;
  bool is_embedding = false;
  // Set if a prefill engine computed the prompt: how many tokens it found in its cache.
  std::optional<size_t> cached_at_prefill;
};

// One generated token, or the end of a job that asked for none.
struct Output {
  JobId job = 0;
  Token token = 0;
  CacheUse cache;
  bool last = false;
};

} // namespace warmgate::sim
