#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "router/effects.h"
#include "router/prefix/prompt_set.h"
#include "router/protocol/request.h"

namespace warmgate::router {

struct Warmer;

// A failure that may have been the body's fault, until another endpoint shows otherwise.
struct Suspicion {
  EndpointId endpoint = 0;
  Hash body;
  MonoTime sent_at;
  MonoTime failed_at;
};

// What the model of an endpoint's cache made of a prompt when it was placed. A depth is the size
// that the cache must have for a part to be there still.
struct Expectation {
  size_t cached = 0;
  bool was_computed = false; // If not, some of that was still on its way.
  size_t once_cached = 0;    // Including what has been evicted.
  size_t depth = 0;
  size_t once_depth = 0;
};

// A call's part in its endpoint's backlog.
struct Share {
  enum class Stage : uint8_t {
    None,
    Waiting,
    Prefill,
    Decode,
    Unseen, // Sent and not streamed, so the one cannot be told from the other.
  };

  Stage stage = Stage::None;
  size_t bytes = 0; // To be computed.
  // When it was sent.
  double bytes_ahead = 0;
  size_t sharers = 0;
  // When it had its first output.
  MonoTime answered_at;
  size_t computed_before = 0;   // By its endpoint, in all.
  std::optional<Duration> turn; // Since it was sent, or since the output before.
};

// The bytes of a call's prompt that are expected to be read from a cache, and written to a
// provider's.
struct CacheUse {
  size_t read = 0;
  size_t written = 0;
  bool is_token_ids = false;
  bool is_background = false;
};

// What a call has told the cluster that it will do, or is doing.
struct OwnLease {
  WarmerId id = 0;
  size_t length = 0;
  bool is_for_prewarm = false;

  bool suits(bool prewarms, size_t prewarm_length) const {
    return id != 0 && is_for_prewarm == prewarms && (!prewarms || prewarm_length >= length);
  }
};

// The router's own record of a call.
struct Call {
  enum class Stage : uint8_t {
    Loose, // Between two stages, which never outlasts an event.
    Held,
    Queued,
    Resting, // Before a retry.
    Sent,
    Decoding, // Its prefill leg has ended, and only its decoder has it.
    Refused,
  };

  CallId id = 0;
  WorkerId worker = 0;
  std::shared_ptr<const config::Route> route;
  std::shared_ptr<const Request> request;         // Let go at the first output, to free the body.
  std::shared_ptr<const Fingerprint> fingerprint; // Null if it is unreadable.
  Api api = Api::Chat;
  std::optional<EndpointId> pinned;
  size_t plain_text_bytes = 0; // 0 unless the prompt is all text.
  size_t size = 0;             // Its prompt's length, or else its body's.
  QosClass claim;
  bool is_traced = false;
  MonoTime arrived_at;
  size_t reachable = 0; // The most of its prompt that any endpoint had cached.
  Stage stage = Stage::Loose;
  Decision decision;

  // At the endpoint that it is placed on.
  std::optional<MonoTime> placed_at;     // If its prompt went into the model of that cache.
  bool shows_prefill = false;            // Its end will be seen: the call is streamed, or split.
  bool had_room = false;                 // With the gate off, it would have been sent at once.
  bool has_own_slot = false;             // The endpoint has llama.cpp's slots, which are managed.
  std::optional<journal::Unheld> unheld; // Of its first wait at the gate.
  Expectation expected;
  Share share;

  // Across its attempts.
  std::vector<EndpointId> failed_at;
  std::vector<Suspicion> suspicions;
  Duration lost{};          // In those that failed.
  size_t next_overflow = 0; // The first fallback whose `after` has not yet come up.

  // While it waits.
  journal::Code wait_reason = journal::Code::EngineBusy;
  MonoTime waiting_since;
  MonoTime deadline;
  bool has_place = false; // Within `max_waiting`; it keeps that from one wait to the next.
  PromptSet<Call>::Position waiting_seat;

  // At the gate.
  Warmer* awaits = nullptr;
  Hold hold; // The wait in progress.
  size_t awaited_length = 0;
  Duration hold_max{};
  size_t min_shared = 0; // `min_prefix_tokens`, in bytes.
  size_t warmed_to = 0;  // By warmers that it waited for; it starts none for that part again.
  int failed_warmers = 0;
  bool gate_closed = false; // It will not be held (again).
  bool withdrawn = false;
  bool restored = false;
  WarmerId warmed_by = 0;
  size_t unheld_share = 0; // What it shares with a call in prefill that it did not wait for.
  OwnLease lease;
  int claims = 0; // That it has waited on.

  // Once it is sent.
  Warmer* leads = nullptr;
  uint64_t engine_epoch = 0;
  CacheUse cache_use;
  MonoTime sent_at;
  uint64_t throttle_round = 0;
  uint64_t decoder_throttle_round = 0;
  bool answered = false;
  bool outlasted_waiters = false; // It ran longer than they were told; nobody waits for it again.
  size_t expected_warm = 0;
  MonoTime warm_last_used;
  PromptSet<Call>::Position cold_seat; // Taken while it computes a long cold prompt.
  size_t slot = 0;
  bool at_breakpoints = false;
  std::optional<Hash> expected_entry; // The cache entry that it should read.

  bool isGated() const {
    return route->prewarm.mode != config::GateMode::Off && router::isGated(api) &&
           !request->hint.off && !request->scan.skips_cache && !request->scan.bypasses_gate;
  }

  // Leaves it loose, with nothing that held only at the last endpoint.
  void forgetAttempt() {
    stage = Stage::Loose;
    ++decision.generation;
    decision.led_as = 0;
    decision.implied_miss = false;
    warmed_to = expected_warm = unheld_share = 0;
    restored = outlasted_waiters = false;
  }

  Duration maxWait() const { return claim.max_wait.value_or(route->queue.max_wait); }
  size_t length() const { return fingerprint ? fingerprint->length() : 0; }
  // These need a readable request that has not been let go.
  const Prompt& prompt() const { return request->read(); }
  Prefix whole() const { return {&prompt(), length()}; }
  Prefix shareable() const { return {&prompt(), request->shareable}; }
};

// A pre-warm that no call waits for.
struct BackgroundPrewarm {
  journal::PrewarmCause cause = journal::PrewarmCause::Rewarm;
  std::shared_ptr<const config::Route> route;
  std::shared_ptr<const Request> request;
  size_t length = 0;
  std::optional<size_t> mark;
  CallId sender = 0;
  WorkerId worker = 0;

  Prefix prefix() const { return {&request->read(), length}; }
};

// What held calls wait for.
struct Warmer {
  enum class Stage : uint8_t {
    Claiming, // It is no warmer yet: its waiters wait to hear who is.
    NeedsPermit,
    Ordered, // The gateway has been told to start it.
    Running,
    Settling, // It has answered, and the cache is not yet readable.
  };

  WarmerId id = 0;
  journal::WarmerKind kind = journal::WarmerKind::Prewarm;
  Stage stage = Stage::Running;
  CallId sender = 0; // Or the lead.
  WorkerId worker = 0;
  std::shared_ptr<const config::Route> route;
  std::shared_ptr<const Request> request; // Null if no call can join it by its prompt.
  size_t length = 0;
  PromptSet<Warmer>::Position seat;
  std::map<CallId, Call*> waiters;
  std::optional<MonoTime> deadline;
  uint64_t engine_epoch = 0;
  MonoTime started_at;

  Call* lead = nullptr;
  bool until_lead_ends = false; // Its waiters need the lead's slot, not just its prefill.
  size_t quorum = 1;            // A pre-warm is sent once it has so many waiters.
  bool discovered = false;      // A sharer was seen, as opposed to declared.
  bool outlives_waiters = false;
  bool is_errand = false;
  std::optional<size_t> slot;
  bool pinned = false;
  std::optional<size_t> mark;
  journal::PrewarmCause cause = journal::PrewarmCause::Burst;
  SlotCopy copy;

  bool is_announced = false;   // Other gateways may wait for it, and must hear of its end.
  bool is_for_prewarm = false; // Of a claim.
  std::string peer_run;        // Of another gateway's warmer, with its id there.
  WarmerId peer_id = 0;

  // The highest of its waiters'.
  int priority() const {
    int highest = INT_MIN;
    for (const auto& [waiter_id, waiter] : waiters) {
      highest = std::max(highest, waiter->qos.priority);
    }
    return highest;
  }

  // These need `request`.
  const Prompt& prompt() const { return request->read(); }
  Prefix prefix() const { return {&prompt(), length}; }
};

} // namespace warmgate::router
