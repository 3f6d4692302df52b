#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/sim/tokens.h"

namespace warmgate::sim {

using JobId = uint64_t;

// What a request asks of the engine, whichever API it came through.
struct Job {
  std::vector<Token> prompt; // Not empty.
  size_t output_tokens = 1;  // At least 1.
  uint64_t salt = 0;         // Only jobs with the same salt share blocks.
};

// One generated token.
struct Output {
  JobId job = 0;
  Token token = 0;
  size_t cached_tokens = 0; // Of the job's prompt.
  bool last = false;
};

} // namespace warmgate::sim
