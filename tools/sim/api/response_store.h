#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/base/json.h"

namespace warmgate::sim {

struct StoredResponse {
  std::string id;
  std::string owner; // The credential that made it.
  std::string body;
  std::vector<Json> items; // The whole conversation, its own output included.
};

// The responses that can be fetched or continued. Eviction is first in, first out.
class ResponseStore {
public:
  explicit ResponseStore(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Its id must be new.
  void add(StoredResponse response);
  // Null unless it is here and belongs to `owner`.
  const StoredResponse* find(std::string_view id, std::string_view owner) const;
  void erase(std::string_view id);

private:
  size_t max_bytes_;
  size_t bytes_ = 0;
  std::list<StoredResponse> by_age_;
  std::unordered_map<std::string_view, std::list<StoredResponse>::iterator> by_id_;
};

} // namespace warmgate::sim
