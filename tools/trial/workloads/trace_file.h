#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "config/base/result.h"

namespace warmgate::trial {

constexpr size_t kTraceBlockTokens = 512;

// One line of a trace in Mooncake's format.
struct TracedCall {
  double timestamp = 0;
  size_t input_tokens = 0;
  size_t output_tokens = 0;
  // One for each block of the input, the last of which may be short.
  std::vector<uint64_t> block_ids;
};

// The calls are in the order of their timestamps.
Result<std::vector<TracedCall>> readTrace(const std::filesystem::path& path);

} // namespace warmgate::trial
