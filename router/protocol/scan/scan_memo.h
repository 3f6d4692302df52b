#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "config/base/lru_map.h"
#include "config/base/units.h"
#include "router/hash.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

class Checkpoint;

// An agent sends its whole conversation again on each turn. This finds, by keyed hashes of a body's
// raw bytes, where an earlier scan of the same start had got to. A start earns a checkpoint only
// when it comes for the second time, so a prompt that never returns costs next to nothing.
// Any thread may use it.
class ScanMemo {
public:
  static constexpr size_t kDefaultBytes = 32 * kMiB;
  static constexpr size_t kChunkBytes = 2 * kKiB;

  struct Recall {
    std::shared_ptr<const Checkpoint> checkpoint; // The furthest, or null.
    size_t repeated = 0;                          // How much of the body has come before.
    std::vector<Hash> chunks;                     // Each stands for the body up to its end.
  };

  // What a list of tools was found to be. Most clients send theirs after the messages.
  struct Tools {
    size_t bytes = 0;
    Hash hash;   // Of those bytes.
    Piece piece; // Its `part` counts from the start of the list.
    size_t markers = 0;
    bool has_server_tools = false;
  };

  explicit ScanMemo(size_t max_bytes = kDefaultBytes);

  // Bodies of different `scope` share nothing. The result must not outlive the memo.
  Recall recall(std::string_view body, Hash scope, const Hasher& hasher);
  // Its cut must lie within what was repeated.
  void keep(const Recall& recall, std::unique_ptr<const Checkpoint> checkpoint);
  // Those that last came in a body with the same start. These two need a recalled checkpoint.
  std::optional<Tools> recallTools(const Recall& recall);
  void keepTools(const Recall& recall, const Tools& tools);
  size_t bytes() const { return bytes_; }

private:
  // Records the chunk, and returns whether it was seen before. A wrong answer costs only time.
  bool note(Hash chunk);

  const size_t max_bytes_;
  // A checkpoint counts for as long as a later one builds on it.
  std::atomic<size_t> bytes_ = 0;
  std::vector<std::atomic<uint32_t>> noted_;
  std::mutex mutex_;
  LruMap<Hash, std::shared_ptr<const Checkpoint>> entries_; // By the chunk in which the cut lies.
  LruMap<Hash, Tools> tools_;                               // By a body's first chunk.
};

} // namespace warmgate::router
