#include "tools/sim/engine/provider_cache.h"

#include <algorithm>

namespace warmgate::sim {

CacheUse ProviderCache::read(const CachePlan& plan, MonoTime now) {
  CacheUse use;
  uint64_t longest = 0;
  for (const Prefix& prefix : plan.lookups) {
    const Entry* entry = entries_.find(prefix.key);
    if (prefix.tokens > use.read && entry != nullptr && entry->readable <= now &&
        now < entry->lapses) {
      use.read = prefix.tokens;
      longest = prefix.key;
    }
  }
  if (use.read > 0) {
    Entry& entry = *entries_.touch(longest);
    entry.lapses = std::max(entry.lapses, now + entry.lifetime);
  }
  for (const CacheWrite& planned : plan.writes) {
    if (planned.prefix.tokens > use.read) {
      use.written = planned.prefix.tokens - use.read;
      use.written_long = planned.at_long_price ? use.written : use.written_long;
    }
  }
  return use;
}

void ProviderCache::write(const CachePlan& plan, const CacheUse& use, MonoTime arrival,
                          MonoTime now) {
  for (const CacheWrite& planned : plan.writes) {
    Entry* known = entries_.touch(planned.prefix.key);
    Entry& entry = known != nullptr ? *known : entries_.put(planned.prefix.key, {});
    const bool paid_for = planned.prefix.tokens > use.read;
    if (known == nullptr || (paid_for ? now : arrival) >= entry.lapses) {
      entry.readable = now + delay_;
      entry.lifetime = planned.lifetime;
    } else if (paid_for) {
      // Only a paid write can extend the lifetime; a hit cannot.
      entry.lifetime = std::max(entry.lifetime, planned.lifetime);
    }
    entry.lapses =
        std::max(entry.lapses, (plan.ages_from_arrival ? arrival : now) + entry.lifetime);
    if (entries_.size() > max_entries_) {
      entries_.dropOldest();
    }
  }
}

} // namespace warmgate::sim
