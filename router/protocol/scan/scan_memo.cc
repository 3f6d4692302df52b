#include "router/protocol/scan/scan_memo.h"

#include "router/protocol/scan/checkpoint.h"

namespace warmgate::router {
namespace {

constexpr size_t kNotes = 256 * kKiB;
constexpr size_t kEntryBytes = 160;
constexpr size_t kMaxToolLists = 4096;

} // namespace

ScanMemo::ScanMemo(size_t max_bytes) : max_bytes_(max_bytes), noted_(kNotes) {}

bool ScanMemo::note(Hash chunk) {
  std::atomic<uint32_t>& noted = noted_[chunk.low % kNotes];
  const auto tag = static_cast<uint32_t>(chunk.high);
  if (noted.load(std::memory_order_relaxed) == tag) {
    return true;
  }
  noted.store(tag, std::memory_order_relaxed);
  return false;
}

ScanMemo::Recall ScanMemo::recall(std::string_view body, Hash scope, const Hasher& hasher) {
  Recall recall;
  Hash chain = extend(scope, hasher.of(body.substr(0, kChunkBytes)));
  if (body.size() < kChunkBytes || !note(chain)) {
    return recall;
  }
  std::vector<Hash>& chunks = recall.chunks;
  chunks.resize(body.size() / kChunkBytes, chain);
  for (size_t i = 1; i < chunks.size(); ++i) {
    chunks[i] = chain = extend(chain, hasher.of(body.substr(i * kChunkBytes, kChunkBytes)));
  }

  // Only a chunk that has come before can have a checkpoint, so the others need no lock.
  for (size_t count = chunks.size(); count > 0 && !recall.checkpoint; --count) {
    if (!note(chunks[count - 1])) {
      continue;
    }
    recall.repeated = std::max(recall.repeated, count * kChunkBytes);
    const std::lock_guard lock(mutex_);
    if (const auto* found = entries_.touch(chunks[count - 1])) {
      recall.checkpoint = *found;
    }
  }
  return recall;
}

std::optional<ScanMemo::Tools> ScanMemo::recallTools(const Recall& recall) {
  const std::lock_guard lock(mutex_);
  const Tools* found = tools_.touch(recall.chunks.front());
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

void ScanMemo::keepTools(const Recall& recall, const Tools& tools) {
  const std::lock_guard lock(mutex_);
  tools_.put(recall.chunks.front(), tools);
  if (tools_.size() > kMaxToolLists) {
    tools_.dropOldest();
  }
}

void ScanMemo::keep(const Recall& recall, std::unique_ptr<const Checkpoint> checkpoint) {
  const Hash key = recall.chunks[(checkpoint->cut().offset - 1) / kChunkBytes];
  const size_t bytes = checkpoint->bytes() + kEntryBytes;
  bytes_ += bytes;
  std::shared_ptr<const Checkpoint> counted(checkpoint.release(),
                                            [this, bytes](const Checkpoint* done) {
                                              delete done;
                                              bytes_ -= bytes;
                                            });
  const std::lock_guard lock(mutex_);
  if (entries_.find(key) == nullptr) {
    entries_.put(key, std::move(counted));
  }
  while (bytes_ > max_bytes_ && entries_.size() > 0) {
    entries_.dropOldest();
  }
}

} // namespace warmgate::router
