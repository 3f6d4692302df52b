#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/hash.h"

namespace warmgate::gateway {

// The first 128 bits of the SHA-256 of a stored id. Keeping the id itself would let anyone who
// reads the store fetch the response from the endpoint.
using StoredId = router::Hash;

StoredId storedIdOf(std::string_view id);

struct Owner {
  std::string key; // The key's name. Empty if calls needed no key.
  std::string endpoint;
};

struct OwnerLookup {
  explicit OwnerLookup(std::vector<StoredId> wanted) : ids(std::move(wanted)), owners(ids.size()) {}

  bool isComplete() const { return std::ranges::all_of(owners, &std::optional<Owner>::has_value); }

  std::vector<StoredId> ids;
  std::vector<std::optional<Owner>> owners; // One for each of `ids`.
};

} // namespace warmgate::gateway
