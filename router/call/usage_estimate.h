#pragma once

#include <optional>

#include "router/call/call.h"
#include "router/pool/endpoint_status.h"
#include "router/pool/rates.h"
#include "router/protocol/provider.h"

// Estimates a call's usage when its endpoint does not report it.
namespace warmgate::router {

// For a call that is being sent.
CacheUse expectedCacheUse(const Call& call, const EndpointStatus& status, const ModelRules& rules);

// For a call that was sent and has ended. Absent if its usage was reported whole, or if the
// endpoint cannot have worked on it.
std::optional<journal::Usage> estimateUsage(const Call& call, const Outcome& outcome,
                                            const Rates& rates, const LatencyModel& latency,
                                            MonoTime now);

} // namespace warmgate::router
