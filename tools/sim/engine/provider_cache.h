#pragma once

#include <cstddef>
#include <cstdint>

#include "config/base/lru_map.h"
#include "tools/sim/engine/job.h"

namespace warmgate::sim {

// A hosted provider's prompt cache: an LRU cache of whole prefixes, each with a time to live that a
// hit renews. The caller supplies the time.
class ProviderCache {
public:
  // `delay` is how long after its write an entry becomes readable.
  ProviderCache(size_t max_entries, Duration delay) : max_entries_(max_entries), delay_(delay) {}

  // Finds and renews the longest readable prefix, and says what `write` will add to it.
  CacheUse read(const CachePlan& plan, MonoTime now);
  // For when the prefill ends. `use` is what `read` returned at `arrival`.
  void write(const CachePlan& plan, const CacheUse& use, MonoTime arrival, MonoTime now);

private:
  struct Entry {
    MonoTime readable;
    MonoTime lapses;
    Duration lifetime{};
  };

  size_t max_entries_;
  Duration delay_;
  LruMap<uint64_t, Entry> entries_;
};

} // namespace warmgate::sim
