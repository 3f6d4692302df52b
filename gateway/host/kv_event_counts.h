#pragma once

#include <cstdint>

namespace warmgate::gateway {

// What has come of an engine's KV events.
struct KvEventCounts {
  uint64_t batches = 0;
  uint64_t gaps = 0;
  uint64_t replayed = 0; // Gaps that were filled.
  uint64_t unreadable = 0;
};

} // namespace warmgate::gateway
