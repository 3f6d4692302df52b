#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/config.h"
#include "journal/codes.h"
#include "journal/format/miss.h"
#include "journal/format/spend.h"

// The records as their writers fill them in. Text is borrowed until `Writer::append` returns.
// An empty string or optional means unknown, and is left out of the line.
namespace warmgate::journal {

struct Usage {
  std::optional<int64_t> input_tokens; // The whole prompt, cached parts included.
  std::optional<int64_t> output_tokens;
  std::optional<int64_t> cache_read_tokens;
  std::optional<int64_t> cache_write_tokens;
  std::optional<int64_t> cache_write_tokens_5m; // The part of those with each lifetime.
  std::optional<int64_t> cache_write_tokens_1h;

  bool operator==(const Usage&) const = default;
};

inline constexpr std::array kUsageCounts = {
    &Usage::input_tokens,       &Usage::output_tokens,         &Usage::cache_read_tokens,
    &Usage::cache_write_tokens, &Usage::cache_write_tokens_5m, &Usage::cache_write_tokens_1h};

// The part of a request's usage that a model other than its own had: an advisor or a fallback.
struct ModelUsage {
  std::string model;
  Usage usage;
};

// How long a provider is asked to keep what a request writes to its cache.
enum class CacheTtl : uint8_t { Usual, Hour, HalfDay };

// What the endpoint reported for one request, and what else its price depends on.
struct Cost {
  Usage usage;
  std::optional<int64_t> billed_usd_micros;
  std::vector<ModelUsage> other_models;
  CacheTtl cache_ttl = CacheTtl::Usual; // It counts where `usage` does not split the writes.
};

struct SentRefused {
  Code code;
  std::optional<int> status;
  std::string upstream_code; // The endpoint's short code, never its message.
};

enum class SentUnknown : uint8_t { Cancelled, Crash };

// What a pre-warm cost. It appears on only one record, so that it is counted once.
using Sent = std::variant<Cost, SentRefused, SentUnknown>;

struct CallIds {
  std::string_view client_rid;
  std::string_view rid;
};

struct CallBegan {
  CallIds ids;
  int64_t arrival_ts_us = 0;
  std::string_view api;
  std::string_view model;
  std::string_view key;
  std::string_view trace_id;
  std::string_view session;
  std::string_view subject; // Of its JWT.
  std::string_view variant;
  std::optional<Charge> charge; // It is written only on `call_began`.
};

// Whether a held call would have hit the cache if it had been sent at once.
enum class Unheld : uint8_t { Unknown, Miss, Hit };

struct PrefixHeld {
  CallIds ids;
  std::string_view endpoint;
  int attempt = 1; // The attempt that this wait came before.
  int64_t waited_us = 0;
  Ending ended = Ending::Answered;
  WarmerKind warmer = WarmerKind::Prewarm;
  std::string_view warm_id;
  std::string_view warmer_rid; // The lead, or the call that sent the pre-warm.
  std::string_view prefix;
  int64_t prefix_tokens = 0;
  bool left = false; // Written only when true.
  std::optional<Sent> sent;
  Unheld unheld = Unheld::Unknown;
};

struct AttemptFailed {
  CallIds ids;
  std::string_view endpoint;
  int attempt = 1;
  Code reason = Code::Internal;
  std::optional<int> status;
  int64_t took_us = 0;
};

// They sum to `total_us`.
struct Phases {
  int64_t receive = 0;
  int64_t scan = 0;
  int64_t wait = 0;
  int64_t failed_attempts = 0;
  int64_t connect = 0;
  int64_t upstream = 0;
  int64_t relay = 0;
};

// Of a call whose prefill and decode ran on different endpoints.
struct Legs {
  std::string_view decode_endpoint;
  std::optional<int64_t> prefill_us;
  std::optional<int64_t> decode_us;
  Usage prefill_usage;
};

struct CallEnded {
  CallBegan began;
  std::optional<Code> reason; // Absent is `ok`; `terminal` follows from it.
  std::optional<int> status;  // As the client saw it.
  std::string_view route;
  std::string_view endpoint;
  std::string_view upstream_model;
  std::string_view upstream_rid;
  std::string_view upstream_api; // Empty unless it was translated.
  std::optional<bool> stream;
  std::optional<Verdict> gate;
  int attempts = 0;
  int64_t total_us = 0;
  std::optional<int64_t> ttft_us;
  std::optional<int64_t> tpot_us;
  WaitTimes waits_us{}; // Only those above zero are written.
  Phases phases_us;
  Cost cost;
  std::optional<Usage> estimated_usage;   // If the endpoint reported none, or only a part.
  bool implied_miss = false;              // The endpoint omitted a cached count of zero.
  bool fallback = false;                  // Its endpoint is not one of its route's own.
  std::optional<int64_t> journal_wait_us; // For `call_began` to be synced; part of `wait`.
  std::optional<int64_t> lease_wait_us;   // For the cluster to say who warms; part of `wait`.
  Legs legs;
  std::optional<Miss> miss;
  std::optional<Reuse> reuse;
  std::optional<Charge> charge;

  // The usage that has its cache hits.
  const Usage& promptUsage() const {
    return legs.prefill_usage.input_tokens ? legs.prefill_usage : cost.usage;
  }
};

// What holding one call saved. It comes once the call and its warmers have all ended.
struct Saving {
  CallBegan began;
  std::string_view endpoint;
  int64_t tokens = 0;
  std::optional<int64_t> estimated_usd_micros;
  bool lower_bound = false; // It may have saved more.
};

// The call's `call_ended` was not synced in time, so its client got an error for the end.
struct EndingWithheld {
  CallIds ids;
};

struct PrewarmBegan {
  std::string_view warm_id;
  std::string_view endpoint;
  std::string_view route;
  std::string_view upstream_model;
  std::string_view key;
  PrewarmCause cause = PrewarmCause::Burst;
  std::string_view warmer_rid; // The call that sends it, if one does.
  std::string_view model;      // As that call names it.
  std::string_view variant;
  std::optional<Charge> charge;
};

struct PrewarmEnded {
  std::string_view warm_id;
  Ending ended = Ending::Answered;
  std::optional<int64_t> took_us;
  std::optional<Sent> sent;
  std::optional<Usage> estimated_usage; // If it may have been worked on, and reported none.
  std::string_view key;
  std::optional<Charge> charge;
};

struct ConfigLoaded {
  std::string_view digest;
  std::span<const config::Endpoint> endpoints; // For their prices.
};

// What one key has spent at one gateway.
struct KeySpend {
  std::string key;
  Spend spend;
  int64_t as_of_us = 0; // By that gateway's clock. The later of two counts.
};

// The totals of some keys in one ledger. They replace any that came before.
struct SpendStated {
  std::string_view ledger;
  bool is_own = false;
  size_t gateways = 0; // In its cluster, this one included.
  std::span<const KeySpend> keys;
};

struct AdminAction {
  std::string_view action;
  std::string_view by; // A token's name, a signal, or `watch`.
  std::string_view address;
  bool accepted = true;
  std::string_view target;
  std::string_view role;
  std::string_view cause; // Why it was not accepted.
  std::span<const std::string> changed;
  uint64_t unrecorded = 0; // Refusals since the last that has a record.
};

struct EndpointChanged {
  std::string_view endpoint;
  EndpointState state = EndpointState::Up;
  std::string_view engine;
  std::string_view role;
  bool restarted = false;
  std::string_view cause; // Why it was given its role, if Warmgate chose that.
};

} // namespace warmgate::journal
