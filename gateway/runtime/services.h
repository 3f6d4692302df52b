#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "gateway/accounting/expenses.h"
#include "gateway/accounting/savings.h"
#include "gateway/runtime/buffer_budget.h"
#include "gateway/runtime/connection_limiter.h"
#include "gateway/runtime/last_turns.h"
#include "gateway/runtime/live_config.h"
#include "gateway/runtime/shared_router.h"
#include "gateway/tenant/owners.h"
#include "gateway/tracing/exporter.h"
#include "journal/writer/writer.h"
#include "router/hash.h"
#include "router/protocol/miss/sketches.h"
#include "router/protocol/scan/scan_memo.h"

namespace warmgate::gateway {

struct ClusterStatus {
  enum class State : uint8_t { Off, Connecting, Up, Slow, Down };

  State state = State::Off;
  std::string cause; // Why it is not up.
  size_t peers = 0;
  std::optional<Duration> round_trip;
};

std::string_view name(ClusterStatus::State state);

// What every loop shares. Each part may be used from any thread.
struct Services {
  Services(const std::shared_ptr<const ConfigSnapshot>& first, journal::Writer& writer,
           Owners& store, net::EventLoop& timer_loop, SharedRouter::OnEffect on_effect,
           std::string inherited_seed = {});

  // Ids that are unique across runs. They belong to this run unless `peer_run` names another
  // gateway's.
  std::string ridOf(router::CallId call, std::string_view peer_run = {}) const;
  std::string warmIdOf(router::WarmerId warmer, std::string_view peer_run = {}) const;

  // A prefix's name in the journal and the console.
  std::string nameOf(router::Hash prefix) const { return hasher.chain(prefix, {}).hex(); }

  // Calls that waited for it, here or at another gateway, can now tell what they saved.
  void onWarmerEnded(router::WarmerId warmer, const journal::Usage& usage);
  void setDrained(const Host& host, bool drained);

  LiveConfig config;
  journal::Writer& journal;
  Owners& owners;
  Accounts& accounts;     // Each snapshot keeps them alive.
  const std::string seed; // Of the hashes, outside a cluster. Never print it.
  const router::Hasher hasher;
  BufferBudget buffers; // Before the router, which holds bodies.
  router::ScanMemo scans;
  router::Sketches sketches;
  LastTurns turns;
  SharedRouter router;
  SpanExporter spans;
  Expenses expenses;
  Savings savings;
  ConnectionLimiter connections; // Of the applications' port.
  ClusterStatus cluster;         // For the control loop alone.
  // Tells the cluster, if there is one.
  std::function<void(router::WarmerId, const journal::Usage&)> share_warmer_usage;
  std::atomic<router::CallId> last_call{0};
  std::atomic<uint64_t> reloads_applied{0};
  std::atomic<uint64_t> reloads_rejected{0};
  std::atomic<bool> last_reload_rejected{false};
  std::atomic<bool> started{false}; // The endpoints, the cluster and any issuer have been tried.
  std::atomic<bool> draining{false};
};

} // namespace warmgate::gateway
