#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "router/api/hash.h"

namespace warmgate::gateway {

// Which endpoint holds each response that was stored, and whose it is. All three are hashes: of
// the id, and of the two names. The least recently used are forgotten first.
class StoredResponses {
public:
  static constexpr size_t kUsualCapacity = 250'000;

  struct Holder {
    router::Hash endpoint;
    router::Hash key;
  };

  explicit StoredResponses(size_t capacity = kUsualCapacity) : capacity_(capacity) {}

  void remember(router::Hash id, const Holder& holder);
  std::optional<Holder> find(router::Hash id);

private:
  using Entries = std::list<std::pair<router::Hash, Holder>>;

  const size_t capacity_;
  std::mutex mutex_;
  Entries entries_; // The last used at the back.
  std::unordered_map<router::Hash, Entries::iterator> by_id_;
};

} // namespace warmgate::gateway
