#pragma once

#include <memory>
#include <string_view>

#include "router/effects.h"

namespace warmgate::gateway {

// An endpoint's answer to `GET /v1/models`.
struct ModelList {
  std::shared_ptr<const router::ModelNames> names;         // Null if it has none.
  config::EngineKind engine = config::EngineKind::Generic; // From `owned_by`.
  std::optional<size_t> context_tokens;                    // The longest of its models'.
  bool may_be_dynamo = false; // Its frontend is generic, but has the size of a cache in /metrics.

  static ModelList parse(std::string_view json);
};

} // namespace warmgate::gateway
