#include "tools/sim/engine/block_cache.h"

namespace warmgate::sim {

size_t BlockCache::match(std::span<const BlockHash> chain) const {
  size_t count = 0;
  while (count < chain.size() && shared_.contains(chain[count])) {
    ++count;
  }
  return count;
}

bool BlockCache::acquire(std::span<const BlockHash> matched, size_t fresh,
                         std::vector<BlockHash>* evicted) {
  size_t available = free_ + unheld_.size();
  for (const BlockHash hash : matched) {
    available -= shared_.at(hash).holders == 0 ? 1 : 0;
  }
  if (fresh > available) {
    return false;
  }
  for (const BlockHash hash : matched) {
    hold(shared_.at(hash));
  }
  for (; free_ < fresh; ++free_) {
    if (evicted != nullptr) {
      evicted->push_back(unheld_.front());
    }
    shared_.erase(unheld_.front());
    unheld_.pop_front();
  }
  free_ -= fresh;
  return true;
}

bool BlockCache::publish(BlockHash hash) {
  const auto [entry, added] = shared_.try_emplace(hash, Block{.holders = 1});
  if (!added) {
    // Another request computed it too, and one copy is enough.
    hold(entry->second);
    ++free_;
  }
  return added;
}

void BlockCache::release(std::span<const BlockHash> held, size_t fresh) {
  free_ += fresh;
  // The tail goes first, since a block is of no use without those before it.
  for (auto hash = held.rbegin(); hash != held.rend(); ++hash) {
    Block& block = shared_.at(*hash);
    if (--block.holders == 0) {
      block.place = unheld_.insert(unheld_.end(), *hash);
    }
  }
}

void BlockCache::hold(Block& block) {
  if (block.holders++ == 0) {
    unheld_.erase(block.place);
  }
}

} // namespace warmgate::sim
