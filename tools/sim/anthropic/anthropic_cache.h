#pragma once

#include <span>

#include "config/base/json.h"
#include "config/base/result.h"
#include "tools/sim/api/models.h"
#include "tools/sim/engine/job.h"

namespace warmgate::sim {

struct AnthropicBlock {
  Prefix prefix;                // Up to its end.
  size_t position = 0;          // As the lookback counts them, so several blocks may share one.
  const Json* marker = nullptr; // Its `cache_control`, which may be JSON's null.
  bool cacheable = true;
};

// Checks the breakpoints and says what they read and write. `automatic` is the top-level marker.
Result<CachePlan> planAnthropicCache(std::span<const AnthropicBlock> blocks, const Json& automatic,
                                     const Model& model);

} // namespace warmgate::sim
