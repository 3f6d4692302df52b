#pragma once

#include <optional>

#include "router/gate/warmer.h"
#include "router/protocol/rewrite/prewarm_policy.h"

namespace warmgate::router {

// A call as it begins to wait for a warmer.
struct HoldStart {
  const Call& call;
  const Warmer& warmer;
  MonoTime now;
  int64_t cold_tokens = 0;
  // When an unstreamed call was sent that is computing the same prefix, if one is.
  std::optional<MonoTime> unseen_since;
  bool has_own_slot = false;
};

// Whether the call would have hit the cache had it not been held. Reported savings depend on this,
// so it says `Miss` only where that is certain.
journal::Unheld unheldOf(const HoldStart& wait, const PrewarmPolicy& policy);

// For how long a provider would have written the first `length` bytes to its cache, had the call
// missed them. Absent if it would have charged only for input.
std::optional<journal::CacheTtl> writtenFor(const Request& request, size_t length,
                                            const ModelRules& rules);

} // namespace warmgate::router
