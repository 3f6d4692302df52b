#include "tools/sim/api/response_store.h"

namespace warmgate::sim {
namespace {

size_t bytesOf(const std::vector<Json>& values) {
  size_t bytes = 0;
  for (const Json& value : values) {
    bytes += sizeof value + value.key.size() + value.text.size() + bytesOf(value.items);
  }
  return bytes;
}

size_t bytesOf(const StoredResponse& response) {
  return sizeof response + response.owner.size() + response.body.size() + bytesOf(response.items);
}

} // namespace

void ResponseStore::add(StoredResponse response) {
  bytes_ += bytesOf(response);
  const auto added = by_age_.insert(by_age_.end(), std::move(response));
  by_id_.emplace(added->id, added);
  while (bytes_ > max_bytes_) {
    erase(by_age_.front().id);
  }
}

const StoredResponse* ResponseStore::find(std::string_view id, std::string_view owner) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() && found->second->owner == owner ? &*found->second : nullptr;
}

void ResponseStore::erase(std::string_view id) {
  if (const auto entry = by_id_.extract(id)) {
    bytes_ -= bytesOf(*entry.mapped());
    by_age_.erase(entry.mapped());
  }
}

} // namespace warmgate::sim
