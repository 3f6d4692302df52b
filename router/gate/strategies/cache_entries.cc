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
  return std::hash<std::string_view>()(piece.text().substr(from - piece.start, to - from));
}

} // namespace

void CacheEntries::record(const Prompt& prompt, Entry entry) {
  const BlockHash& block = prompt.fingerprint()->lastBlockWithin(entry.position);
  const size_t rest = hashOfRest(prompt, block.end, entry.position);
  if (const Stored* known = entries_.find(block.hash);
      known != nullptr && known->rest == rest && known->entry.split == entry.split &&
      entry.used_at < known->entry.used_at + known->entry.lifetime) {
    touch(block.hash, entry.used_at);
    return;
  }
  entries_.put(block.hash, {entry, rest});
  if (entries_.size() > kMaxEntries) {
    entries_.dropOldest();
  }
}

void CacheEntries::touch(Hash key, MonoTime used_at) {
  if (Stored* stored = entries_.touch(key)) {
    stored->entry.used_at = std::max(stored->entry.used_at, used_at);
  }
}

const CacheEntries::Entry* CacheEntries::liveAt(const Prompt& prompt, const BlockHash& block,
                                                MonoTime now) const {
  const Stored* stored = entries_.find(block.hash);
  if (stored == nullptr) {
    return nullptr;
  }
  const Entry& entry = stored->entry;
  const bool live = entry.readable_at <= now && now < entry.used_at + entry.lifetime;
  return live && entry.position <= prompt.length() &&
                 hashOfRest(prompt, block.end, entry.position) == stored->rest
             ? &entry
             : nullptr;
}

} // namespace warmgate::router
