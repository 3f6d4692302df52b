#pragma once

#include <cstddef>
#include <list>
#include <unordered_map>

namespace warmgate {

// A map in least recently used (LRU) order. Its owner decides when to evict.
template <typename Key, typename Value, typename Hash = std::hash<Key>>
class LruMap {
public:
  // Null if it is absent. This does not make the entry newer.
  const Value* find(const Key& key) const {
    const auto found = index_.find(key);
    return found != index_.end() ? &found->second->second : nullptr;
  }

  // Makes the entry the newest. Null if it is absent.
  Value* touch(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) {
      return nullptr;
    }
    entries_.splice(entries_.end(), entries_, found->second);
    return &found->second->second;
  }

  Value& put(const Key& key, Value value) {
    erase(key);
    return (index_[key] = entries_.emplace(entries_.end(), key, std::move(value)))->second;
  }

  void erase(const Key& key) {
    if (const auto erased = index_.extract(key)) {
      entries_.erase(erased.mapped());
    }
  }

  // Pairs of a key and its value, the oldest first.
  const auto& entries() const { return entries_; }
  const Value& oldest() const { return entries_.front().second; }
  void dropOldest() { erase(entries_.front().first); }
  std::size_t size() const { return index_.size(); }

private:
  using Entries = std::list<std::pair<Key, Value>>;

  Entries entries_; // The oldest first.
  std::unordered_map<Key, typename Entries::iterator, Hash> index_;
};

} // namespace warmgate
