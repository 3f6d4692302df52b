#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "router/effects.h"

namespace warmgate::router {

struct Histogram {
  static constexpr std::array<int64_t, 14> kBoundsMicros = {
      1'000,   5'000,     10'000,    25'000,    50'000,     100'000,    250'000,
      500'000, 1'000'000, 2'500'000, 5'000'000, 10'000'000, 60'000'000, 600'000'000};

  std::array<uint64_t, kBoundsMicros.size() + 1> counts{}; // Not cumulative.
  Duration sum{};

  void add(Duration sample);
  uint64_t total() const { return std::accumulate(counts.begin(), counts.end(), uint64_t{0}); }
  Histogram since(const Histogram& earlier) const;
  // Estimated within its bucket. Absent if there is no sample.
  std::optional<Duration> quantile(double share) const;
};

// Totals since the start.
struct Counters {
  std::array<uint64_t, journal::kTerminalCount> terminals{};
  std::array<uint64_t, journal::kCodeCount> reasons{};
  std::array<uint64_t, journal::kVerdictCount> verdicts{};
  std::array<uint64_t, journal::kEndingCount> prewarms{};
  std::array<uint64_t, journal::kCodeCount> failed_attempts{}; // Only those that were retried.
  uint64_t moves = 0;
  // Of the calls whose endpoint said what it had cached.
  uint64_t hit_tokens = 0;
  uint64_t reachable_tokens = 0;
  uint64_t restore_fallbacks = 0;
  uint64_t retries = 0;
  uint64_t retries_denied = 0; // By the budget.
  uint64_t ejections = 0;
  uint64_t leases_granted = 0;
  uint64_t leases_lost = 0;
  uint64_t leases_unanswered = 0;
  uint64_t input_tokens = 0;
  uint64_t output_tokens = 0;
  uint64_t cache_read_tokens = 0;
  uint64_t cache_write_tokens = 0;
  uint64_t prewarm_input_tokens = 0;
  Histogram duration;
  Histogram ttft;
  Histogram held;

  void countCall(const Outcome& outcome, const Decision& decision);
  void countPrewarm(const PrewarmResult& result);
};

struct Hits {
  // Of the calls whose cached tokens are known.
  uint64_t prompt_tokens = 0;
  uint64_t cached_tokens = 0;
  uint64_t uncounted_calls = 0; // The others.
};

// The time that calls have spent under each wait code, with the waits that go on. It wraps around.
using WaitedMicros = std::array<uint64_t, journal::kWaitCodeCount>;

struct EndpointLoad {
  std::string name;
  journal::EndpointState state = journal::EndpointState::Loading;
  config::EngineKind engine = config::EngineKind::Auto;
  config::Role role = config::Role::Both;
  size_t running = 0;
  size_t waiting = 0;
  size_t prewarms = 0;                // In flight.
  size_t permits = 0;                 // `max_in_flight`, or fewer after a 429.
  std::optional<size_t> cache_tokens; // The size of its cache, as declared or learned.
  std::optional<double> kv_usage;
  Hits hits;
  EndpointId id = 0;
  bool has_automatic_role = false;
  size_t peers_running = 0;
  size_t peers_drained = 0; // The other gateways that send it no more.
  bool is_drained = false;  // The same for this one.
  bool is_leaving = false;
};

// How many engines of one role a route should have.
struct ReplicaNeed {
  std::string route; // Its id.
  config::Role role = config::Role::Both;
  size_t ready = 0;
  size_t needed = 0;
  std::string_view reason; // A literal. Empty if none is needed.
};

struct PrefixLoad {
  Hash id;
  std::string route;
  int64_t tokens = 0;
  double heat = 0; // A count of its calls, with exponential decay.
  std::vector<EndpointId> warm_at;
};

// Where a call is that has not ended.
struct CallStatus {
  std::optional<EndpointId> endpoint;     // Absent while its session is paused.
  std::optional<journal::Code> waits_for; // Absent if it is running.
  Duration waited{};
  std::optional<Duration> expires_in; // If it is queued, and will then be refused.
};

// One consistent snapshot.
struct Load {
  size_t running = 0;
  size_t waiting = 0;
  std::array<size_t, journal::kWaitCodeCount> waiting_by_reason{};
  WaitedMicros waited{};
  size_t kept_bytes = 0;
  Counters counters;
  std::vector<EndpointLoad> endpoints;
  std::vector<ReplicaNeed> needs;

  // The registry of waits counts by reason and the endpoints by place, so each checks the other.
  bool isConsistent() const {
    return std::accumulate(waiting_by_reason.begin(), waiting_by_reason.end(), size_t{0}) ==
           waiting;
  }
};

} // namespace warmgate::router
