#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tools/sim/engine/tokens.h"

namespace warmgate::sim {

// Names a block by its tokens and all the tokens before them.
using BlockHash = uint64_t;

// A change in which blocks can be found by their hashes.
struct CacheEvent {
  enum class Kind : uint8_t { Stored, Removed, Cleared };

  Kind kind = Kind::Stored;
  std::vector<BlockHash> blocks;
  // These two are only for stored blocks, which are consecutive.
  std::optional<BlockHash> parent;
  std::vector<Token> tokens;
};

// An engine's memory for attention state. A block is free, private to one request, or shared
// under its hash. Shared blocks are reference-counted, and unheld ones are evicted in LRU order.
class BlockCache {
public:
  explicit BlockCache(size_t blocks) : blocks_(blocks), free_(blocks) {}

  // How many of the chain's leading blocks are here.
  size_t match(std::span<const BlockHash> chain) const;
  // Holds the `matched` blocks and takes `fresh` private ones. False, with nothing changed, if
  // too few are left. Evicted blocks are appended to `evicted`.
  bool acquire(std::span<const BlockHash> matched, size_t fresh,
               std::vector<BlockHash>* evicted = nullptr);
  // Shares one of the caller's private blocks, which it goes on holding. False if already shared.
  bool publish(BlockHash hash);
  // Gives back a chain of shared blocks, and the private blocks that remain.
  void release(std::span<const BlockHash> held, size_t fresh);
  // How many blocks are in use, and so cannot make room for others.
  size_t held() const { return blocks_ - free_ - unheld_.size(); }

private:
  struct Block {
    size_t holders = 0;
    std::list<BlockHash>::iterator place; // In `unheld_`, while there are no holders.
  };

  void hold(Block& block);

  size_t blocks_;
  size_t free_;
  std::unordered_map<BlockHash, Block> shared_;
  std::list<BlockHash> unheld_; // Least recently used first.
};

} // namespace warmgate::sim
