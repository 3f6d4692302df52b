#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/discovery/discovery.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// What the router does not know of an endpoint.
struct EndpointFacts {
  std::string url;
  std::string trouble;
  bool is_drained = false;
  std::optional<KvEventCounts> kv_events;
};

// The numbers behind the operator's views.
struct Stats {
  router::Load load;
  // One for each of `load.endpoints`.
  std::vector<EndpointFacts> endpoints;
  std::vector<DiscoverySource::Status> discovery;
  ClusterStatus cluster;
  size_t buffered_bytes = 0;
  std::chrono::duration<double> router_locked{};
  size_t connections = 0;
  uint64_t connections_refused = 0;
  uint64_t reloads_applied = 0;
  uint64_t reloads_rejected = 0;
  bool last_reload_rejected = false;
  std::string config_digest;
  journal::WriterStats journal;
  uint64_t owners_unsynced = 0;
  Expenses::Totals expenses;
  Savings::Totals savings;
  SpanExporter::Counts spans;
};

Stats takeStats(Services& services, const Discovery& discovery);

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
std::string loadJson(const Stats& stats);
// For one of the stats's own.
std::string endpointJson(const Stats& stats, const router::EndpointLoad& endpoint);
// For /v1/prefixes.
std::string prefixesJson(Services& services);
// For /metrics, in Prometheus's text format.
std::string metricsText(const Stats& stats);

} // namespace warmgate::gateway
