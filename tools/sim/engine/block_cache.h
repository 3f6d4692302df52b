#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>
#include <vector>

namespace warmgate::sim {

// Names a block by its tokens and all the tokens before them.
using BlockHash = uint64_t;

// An engine's memory for attention state. A block is free, private to one request, or shared
// under its hash. Shared blocks that nobody holds stay until their room is needed, oldest first.
class BlockCache {
public:
  explicit BlockCache(size_t blocks) : blocks_(blocks), free_(blocks) {}

  // How many of the chain's leading blocks are here.
  size_t match(std::span<const BlockHash> chain) const;
  // Holds the `matched` blocks and takes `fresh` private ones. False, with nothing changed, if
  // too few are left. It adds those that made room to `evicted`.
  bool acquire(std::span<const BlockHash> matched, size_t fresh,
               std::vector<BlockHash>* evicted = nullptr);
  // Turns one of the caller's private blocks into a shared one that it holds. False if it was here.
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
