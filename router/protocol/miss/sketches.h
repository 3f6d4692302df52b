#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "config/base/lru_map.h"
#include "router/protocol/miss/chunks.h"
#include "router/protocol/miss/edit_finder.h"
#include "router/protocol/miss/provenance.h"

namespace warmgate::router {

// Finds old text behind an edit, which a chain of hashes cannot. It remembers which lineage last
// had each chunk, and an outline of each lineage's last prompt. It is bounded and thread-safe.
class Sketches {
public:
  // Remembers the prompt too. Only prompts of one `sender`, model and API are compared.
  Resemblance examine(const Request& request, const Provenance& provenance, Hash sender,
                      const Hasher& hasher);

private:
  using Lineage = uint32_t; // 0 is none.

  // One cache line of a set-associative table, the newest first.
  struct alignas(64) Bucket {
    struct Entry {
      uint32_t check = 0;
      Lineage lineage = 0;
    };
    std::array<Entry, 8> entries;
  };

  Bucket& bucketOf(uint64_t hash);
  // Returns the lineage that had it before.
  Lineage put(uint64_t hash, Lineage lineage);
  std::shared_ptr<const ToolsOutline> toolsOf(const Request& request, uint64_t scope,
                                              const Hasher& hasher);
  // Null unless the prompt has much that an earlier one had, at another place.
  const PromptOutline* match(std::span<const Chunk> chunks, uint64_t scope, Lineage lineage,
                             const Provenance& provenance, Resemblance& found);
  void keep(Lineage lineage, PromptOutline outline);

  std::mutex mutex_;
  std::vector<Bucket> buckets_; // Empty until the first long prompt.
  LruMap<Lineage, PromptOutline> outlines_;
  LruMap<Hash, std::shared_ptr<const ToolsOutline>> tools_;
  size_t outline_bytes_ = 0;
};

} // namespace warmgate::router
