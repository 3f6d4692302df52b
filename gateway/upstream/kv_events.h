#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/base/result.h"
#include "router/events.h"

namespace warmgate::gateway {

// One message of vLLM's or SGLang's KV events, as far as it concerns the GPU's cache.
struct KvBatch {
  struct Event {
    enum class Kind : uint8_t { Stored, Removed, Cleared };

    Kind kind = Kind::Stored;
    std::vector<uint64_t> blocks;
    size_t block_tokens = 0; // Of a stored event, if it says.
  };

  // Its events may be maps or arrays. Fields and kinds that are not known are skipped.
  static Result<KvBatch> decode(std::string_view payload);

  Duration engine_time{}; // Since the engine's own epoch.
  std::vector<Event> events;
  bool has_other_tier = false; // Some event was for the host's memory, or for storage.
};

// Maps an engine's evictions to our prefixes by time, which needs neither text nor tokens. The
// engine's cache is LRU. So when it evicts a block, everything that was last used before that block
// was stored has gone too.
class EvictionClock {
public:
  // For a batch that has just been published, as opposed to a replayed one.
  void synchronize(const KvBatch& batch, MonoTime now);
  // Absent if it changes nothing.
  std::optional<router::KvEviction> hear(const KvBatch& batch, MonoTime now);

private:
  struct Stored {
    MonoTime at;
    size_t block_tokens = 0;
  };

  std::optional<MonoTime> engine_epoch_;
  // When the last block of each event was stored. That block is evicted first.
  std::unordered_map<uint64_t, Stored> stored_;
  size_t full_block_tokens_ = 0;
  bool has_other_tier_ = false;
  std::optional<MonoTime> evicted_until_;
};

} // namespace warmgate::gateway
