#include "gateway/call/stored_responses.h"

namespace warmgate::gateway {

void StoredResponses::remember(router::Hash id, const Holder& holder) {
  const std::lock_guard lock(mutex_);
  if (const auto known = by_id_.extract(id)) {
    entries_.erase(known.mapped());
  } else if (entries_.size() == capacity_) {
    by_id_.erase(entries_.front().first);
    entries_.pop_front();
  }
  by_id_[id] = entries_.emplace(entries_.end(), id, holder);
}

std::optional<StoredResponses::Holder> StoredResponses::find(router::Hash id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) {
    return std::nullopt;
  }
  entries_.splice(entries_.end(), entries_, found->second);
  return found->second->second;
}

} // namespace warmgate::gateway
