#include "tools/sim/engine/provider_cache.h"

#include <algorithm>

namespace warmgate::sim {

CacheUse ProviderCache::read(const CachePlan& plan, MonoTime now) {
  CacheUse use;
  Entry* longest = nullptr;
  for (const Prefix& prefix : plan.lookups) {
    const auto found = entries_.find(prefix.key);
    if (prefix.tokens > use.read && found != entries_.end() && found->second.readable <= now &&
        now < found->second.lapses) {
      use.read = prefix.tokens;
      longest = &found->second;
    }
  }
  if (longest != nullptr) {
    renew(*longest, now);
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
    const auto [found, added] = entries_.try_emplace(planned.prefix.key);
    Entry& entry = found->second;
    if (added) {
      entry.place = by_use_.insert(by_use_.end(), planned.prefix.key);
    }
    const bool paid_for = planned.prefix.tokens > use.read;
    if (added || (paid_for ? now : arrival) >= entry.lapses) {
      entry.readable = now + delay_;
      entry.lifetime = planned.lifetime;
    } else if (paid_for) {
      // A mere hit must not buy the longer lifetime.
      entry.lifetime = std::max(entry.lifetime, planned.lifetime);
    }
    renew(entry, plan.ages_from_arrival ? arrival : now);
    if (entries_.size() > max_entries_) {
      entries_.erase(by_use_.front());
      by_use_.pop_front();
    }
  }
}

void ProviderCache::renew(Entry& entry, MonoTime from) {
  entry.lapses = std::max(entry.lapses, from + entry.lifetime);
  by_use_.splice(by_use_.end(), by_use_, entry.place);
}

} // namespace warmgate::sim
