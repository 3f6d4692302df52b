#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/cluster/status.h"
#include "gateway/engines/kv_event_counts.h"
#include "journal/writer.h"
#include "router/load.h"

namespace warmgate::gateway {

// What the router does not know of an endpoint.
struct EndpointFacts {
  std::string url;
  std::string trouble;
  std::optional<KvEventCounts> kv_events;
};

// A name that endpoints are discovered by.
struct DiscoveryFacts {
  std::string name;
  size_t addresses = 0;
  std::string trouble;
};

// The numbers behind the operator's views.
struct Snapshot {
  router::Load load;
  // One for each of `load.endpoints`.
  std::vector<EndpointFacts> endpoints;
  std::vector<DiscoveryFacts> discovery;
  ClusterStatus cluster;
  size_t buffered_bytes = 0;
  std::chrono::duration<double> router_locked{};
  size_t connections = 0;
  uint64_t connections_refused = 0;
  uint64_t reloads_applied = 0;
  uint64_t reloads_rejected = 0;
  std::string config_digest;
  journal::WriterStats journal;
};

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

// Whether an attempt that another follows can end with this code.
inline bool endsAttempts(const journal::CodeInfo& code) {
  return (isFailure(code) && code.code != journal::Code::Internal) ||
         code.code == journal::Code::Regrouped;
}

using CodeCounts = std::array<uint64_t, journal::kCodeCount>;

// For /v1/load.
std::string loadJson(const Snapshot& snapshot);
std::string endpointJson(const Snapshot& snapshot, size_t position);
// For /metrics, in Prometheus's text format.
std::string metricsText(const Snapshot& snapshot);

} // namespace warmgate::gateway
