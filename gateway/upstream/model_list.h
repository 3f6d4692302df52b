#pragma once

#include <memory>
#include <string_view>

#include "gateway/host/host.h"

namespace warmgate::gateway {

// An endpoint's answers to `GET /v1/models`.
struct ModelList {
  ModelCards cards;
  config::EngineKind engine = config::EngineKind::Generic; // From `owned_by`.
  std::optional<size_t> context_tokens;                    // The longest of its models'.
  bool may_be_dynamo = false; // Its frontend is generic, but has the size of a cache in /metrics.

  // Returns the id after which the next page begins, or nothing if there is none.
  std::string addPage(std::string_view json);
  // Null if it has none.
  std::shared_ptr<const router::ModelNames> names() const;
};

} // namespace warmgate::gateway
