#include "gateway/runtime/last_turns.h"

#include <vector>

namespace warmgate::gateway {

void LastTurns::setCapacity(size_t bytes) {
  const std::lock_guard lock(mutex_);
  capacity_ = bytes;
  fit();
}

void LastTurns::fit() {
  while (bytes_ > capacity_) {
    bytes_ -= turns_.oldest()->memory;
    turns_.dropOldest();
  }
}

void LastTurns::put(uint64_t conversation, Turn turn) {
  constexpr size_t kLargestShare = 8;
  const std::lock_guard lock(mutex_);
  if (turn->memory > capacity_ / kLargestShare) {
    return;
  }
  bytes_ += turn->memory;
  if (Turn* earlier = turns_.touch(conversation)) {
    bytes_ -= (*earlier)->memory;
    earlier->swap(turn); // So that it is freed outside the lock.
  } else {
    turns_.put(conversation, std::move(turn));
  }
  fit();
}

void LastTurns::sweep(MonoTime now, const std::function<bool(const LastTurn&)>& is_wanted) {
  std::vector<std::pair<uint64_t, Turn>> dropped;
  const std::lock_guard lock(mutex_);
  for (const auto& [conversation, turn] : turns_.entries()) {
    if (now - turn->sent_at > router::kTurnsKeptFor || !is_wanted(*turn)) {
      dropped.emplace_back(conversation, turn);
    }
  }
  for (const auto& [conversation, turn] : dropped) {
    bytes_ -= turn->memory;
    turns_.erase(conversation);
  }
}

// The longer that one has been away, the longer it is likely to stay away.
LastTurns::Turn LastTurns::takeNextAt(router::EndpointId endpoint,
                                      std::set<uint64_t>& taken) const {
  const std::lock_guard lock(mutex_);
  const std::pair<uint64_t, Turn>* best = nullptr;
  for (const auto& entry : turns_.entries()) {
    const LastTurn& turn = *entry.second;
    if (turn.endpoint == endpoint && !taken.contains(entry.first) &&
        (best == nullptr || turn.has_come_back >= best->second->has_come_back)) {
      best = &entry;
    }
  }
  if (best == nullptr) {
    return nullptr;
  }
  taken.insert(best->first);
  return best->second;
}

size_t LastTurns::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

} // namespace warmgate::gateway
