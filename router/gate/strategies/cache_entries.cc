#include "router/gate/strategies/cache_entries.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kMaxEntries = 65'536;

size_t hashOfRest(const Prompt& prompt, size_t from, size_t to) {
  if (from == to) {
    return 0;
  }
  const Piece& piece = prompt.pieceAt(from);
  return std::hash<std::string_view>()(piece.text.substr(from - piece.start, to - from));
}

} // namespace

void CacheEntries::record(const Prompt& prompt, Entry entry) {
  const Fingerprint& fingerprint = *prompt.fingerprint();
  const BlockHash& mark = fingerprint.blocks()[fingerprint.blocksWithin(entry.position) - 1];
  const size_t rest = hashOfRest(prompt, mark.end, entry.position);
  if (const auto found = entries_.find(mark.hash); found != entries_.end()) {
    const Entry& known = found->second.entry;
    if (found->second.rest == rest && known.split == entry.split &&
        entry.used_at < known.used_at + known.lifetime) {
      touch(mark.hash, entry.used_at);
      return;
    }
  }
  erase(mark.hash);
  if (entries_.size() == kMaxEntries) {
    erase(recency_.front());
  }
  entries_[mark.hash] = {entry, rest, recency_.insert(recency_.end(), mark.hash)};
}

void CacheEntries::touch(Hash key, MonoTime used_at) {
  if (const auto found = entries_.find(key); found != entries_.end()) {
    Stored& stored = found->second;
    stored.entry.used_at = std::max(stored.entry.used_at, used_at);
    recency_.splice(recency_.end(), recency_, stored.recency);
  }
}

void CacheEntries::erase(Hash key) {
  if (const auto erased = entries_.extract(key)) {
    recency_.erase(erased.mapped().recency);
  }
}

const CacheEntries::Entry* CacheEntries::liveAt(const Prompt& prompt, const BlockHash& mark,
                                                MonoTime now) const {
  const auto found = entries_.find(mark.hash);
  if (found == entries_.end()) {
    return nullptr;
  }
  const Entry& entry = found->second.entry;
  const bool live = entry.readable_at <= now && now < entry.used_at + entry.lifetime;
  return live && entry.position <= prompt.length() &&
                 hashOfRest(prompt, mark.end, entry.position) == found->second.rest
             ? &entry
             : nullptr;
}

} // namespace warmgate::router
