#pragma once

#include <string>

#include "gateway/discovery/discovery.h"
#include "gateway/runtime/services.h"

// The admin port's views of the running gateway. Call them on the control loop.
namespace warmgate::gateway {

// The router's load, plus the calls that wait for memory and so have not yet reached the router.
inline router::Load currentLoad(Services& services) {
  router::Load load = services.router.with(&Router::load);
  const size_t unread = services.buffers.use().waiting;
  load.waiting += unread;
  load.waiting_by_reason[static_cast<size_t>(journal::Code::MemoryPressure)] += unread;
  return load;
}

// Whether calls that end with this code count as refusals, or as failures.
inline bool isRefusal(const journal::CodeInfo& code) {
  return code.terminal == journal::Terminal::Refused ||
         code.terminal == journal::Terminal::Expired ||
         code.terminal == journal::Terminal::Preempted;
}

inline bool isFailure(const journal::CodeInfo& code) {
  return code.terminal == journal::Terminal::Failed;
}

inline bool isCancellation(const journal::CodeInfo& code) {
  return code.terminal == journal::Terminal::Cancelled ||
         code.terminal == journal::Terminal::Aborted;
}

// Whether a retried attempt can end with this code.
inline bool endsAttempts(const journal::CodeInfo& code) {
  return (isFailure(code) && code.code != journal::Code::Internal) ||
         code.code == journal::Code::Regrouped;
}

using CodeCounts = std::array<uint64_t, journal::kCodeCount>;

// For /v1/load.
std::string loadJson(Services& services, const Discovery& discovery);
// One endpoint's entry in /v1/load. The endpoint must exist.
std::string endpointJson(Services& services, std::string_view endpoint);
// For /v1/prefixes.
std::string prefixesJson(Services& services);
// For /metrics, in Prometheus's text format.
std::string metricsText(Services& services);

} // namespace warmgate::gateway
