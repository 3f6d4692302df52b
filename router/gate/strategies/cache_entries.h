#pragma once

#include <optional>

#include "config/base/lru_map.h"
#include "config/base/units.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

// The entries that a provider is believed to hold, where it caches only at breakpoints. Unlike in
// a prefix cache, one says nothing of a shorter prefix. It holds no text, and is bounded.
class CacheEntries {
public:
  struct Entry {
    size_t position = 0;
    // Where Warmgate split a text for it. A call can read it only if it is split there too.
    std::optional<size_t> split;
    Duration lifetime{};
    MonoTime used_at; // When its last user was sent, which is when a provider's clock starts.
    MonoTime readable_at;
  };

  struct Found {
    Hash key;
    Entry entry;
  };

  void record(const Prompt& prompt, Entry entry);
  void touch(Hash key, MonoTime used_at);
  void erase(Hash key) { entries_.erase(key); }

  // Offers the prompt's live entries, the deepest first, until `accept` takes one.
  template <typename Accept>
  std::optional<Found> find(const Prompt& prompt, MonoTime now, Accept accept) const {
    const std::vector<BlockHash>& blocks = prompt.fingerprint()->blocks();
    for (size_t i = entries_.size() == 0 ? 0 : blocks.size(); i > 0; --i) {
      const Entry* entry = liveAt(prompt, blocks[i - 1], now);
      if (entry != nullptr && accept(*entry)) {
        return Found{blocks[i - 1].hash, *entry};
      }
    }
    return std::nullopt;
  }

private:
  // An entry is keyed by the hash of the last whole block before its end.
  struct Stored {
    Entry entry;
    size_t rest = 0; // A hash of the text from there to its end.
  };

  const Entry* liveAt(const Prompt& prompt, const BlockHash& block, MonoTime now) const;

  LruMap<Hash, Stored> entries_;
};

} // namespace warmgate::router
