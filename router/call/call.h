#pragma once

#include <memory>
#include <variant>

#include "config/base/assertion.h"
#include "router/core/outbox.h"
#include "router/pool/cache_estimate.h"
#include "router/pool/load_model.h"
#include "router/pool/outlier_detector.h"
#include "router/pool/pool.h"
#include "router/prefix/prompt_set.h"

namespace warmgate::router {

class Call;
struct ModelLane;

namespace stage {

struct Wait {
  journal::Code reason = journal::Code::EngineBusy;
  MonoTime since;
  Timer timer;
};

// A call is unassigned only while the router handles one event.
struct Unassigned {};
struct Held : Wait {
  WarmerId warmer = 0;
  size_t length = 0; // Of the prefix that it waits for.
  Hold record;
};
struct Queued : Wait {};
struct Backoff : Wait {};
// Its session waits for room in a cache, and no endpoint has it yet.
struct Paused : Wait {};
// The gateway is translating it, and no endpoint has it.
struct Translating {};
struct Sent {};
// Its prefill leg has ended, and only its decoder has it.
struct Decoding {};
struct Refused {};

} // namespace stage

// A lease that a call has asked the cluster for, or holds.
struct OwnLease {
  WarmerId id = 0;
  size_t length = 0;
  bool is_for_prewarm = false;

  bool suits(bool prewarms, size_t prewarm_length) const {
    return id != 0 && is_for_prewarm == prewarms && (!prewarms || prewarm_length >= length);
  }
};

// The bytes of a prompt that are expected to be read from a cache, and written to a provider's.
struct CacheUse {
  size_t read = 0;
  size_t written = 0;
  bool is_token_ids = false;
  bool is_background = false;
};

// The state of one attempt. A retry replaces it whole.
struct Attempt {
  // Set when it is assigned to an endpoint.
  MonoTime assigned_at;
  std::optional<MonoTime> placed_at; // Set once its prompt is in the cache estimate.
  bool shows_prefill = false; // The end of its prefill will be seen: it is streamed, or split.
  bool had_permit = false;    // With the gate off, it would have been sent at once.
  Expectation expected;
  LoadShare share;
  LoadShare decoder_share;
  std::shared_ptr<ModelLane> lane;     // Only at a provider.
  bool is_parked = false;              // It is queued in its lane.
  OutlierDetector::Question probation; // Set if its endpoint or its lane is on probation.

  // Set by the gate.
  std::optional<journal::Unheld> unheld; // Whether it would have hit without its first wait.
  size_t warmed_to = 0; // Bytes warmed while it waited, which it will not pre-warm again.
  WarmerId warmed_by = 0;
  size_t unheld_share = 0; // What it shares with a call in prefill that it did not wait for.
  bool restored = false;   // A slot has been restored for it.
  OwnLease lease;
  WarmerId leads = 0;
  bool outlasted_waiters = false; // Its waiters timed out, so no call waits for it again.

  // Set when it is sent.
  MonoTime sent_at;
  uint64_t limiter_round = 0;
  uint64_t decoder_limiter_round = 0;
  CacheUse cache_use;
  bool is_prefilled = false;
  bool is_handing_off = false;
  WarmerId decodes_as = 0; // The id by which the cluster knows it, from the end of its prefill on.
  size_t output_bytes = 0;
  std::optional<MonoTime> failed_at; // Its ending may come later, once its retry is translated.

  // Set by the endpoint's warming strategy.
  uint64_t strategy_epoch = 0;
  size_t expected_warm = 0;
  MonoTime warm_last_used;
  PromptSet<Call>::Position cold_position; // Set while it computes a long cold prompt.
  size_t slot = 0;
  bool at_breakpoints = false;
  std::optional<Hash> expected_entry; // The cache entry that it should read.
};

// What the gate remembers of a call across endpoints and attempts.
struct GateHistory {
  bool is_closed = false; // It will not be held any more.
  bool was_withdrawn = false;
  int failed_warmers = 0;
  int lease_requests = 0;
  Duration hold_max{};
  PromptSet<Call>::Position position; // Its entry in `Holds::waiting`.
};

struct RetryHistory {
  // A failure that may have been the body's fault, until another endpoint shows otherwise.
  struct Suspicion {
    EndpointId endpoint = 0;
    std::shared_ptr<ModelLane> lane;
    OutlierDetector::Strike strike;
    OutlierDetector::Question question;
  };

  std::vector<EndpointId> failed_at;
  bool was_given_up = false;
  std::vector<Suspicion> suspicions;
  Duration lost{};          // In the attempts that failed.
  size_t next_overflow = 0; // The first fallback whose `after` has not yet come up.
};

// The forms that a call has. An absent form is the request as its client sent it.
struct Forms {
  std::optional<Form> for_members;
  std::optional<Form> in_use;
  // A request is null if the call cannot be translated into that form.
  std::vector<std::pair<std::optional<Form>, std::shared_ptr<const Request>>> made;
  std::optional<EndpointId> bound_for; // The fallback that it is being translated for.
  std::vector<EndpointId> lacked_at;   // They have answered that they do not serve its API.

  // Null if it has not been asked for.
  const std::shared_ptr<const Request>* find(const std::optional<Form>& form) const;
  bool isImpossible(const std::optional<Form>& form) const {
    const std::shared_ptr<const Request>* request = find(form);
    return request != nullptr && !*request;
  }
};

// The router's record of a call. docs/architecture.md draws its state machine.
class Call {
public:
  Call(Arrival arrival, std::shared_ptr<Pool> its_pool, std::optional<EndpointId> holder,
       MonoTime now);

  template <typename Stage>
  bool is() const {
    return std::holds_alternative<Stage>(stage_);
  }
  // The only way to change stage. It asserts that the transition is legal.
  template <typename Stage>
  Stage& become() {
    if constexpr (std::is_same_v<Stage, stage::Unassigned>) {
      ensure(!is<stage::Unassigned>() && !is<stage::Refused>());
    } else {
      ensure(std::is_same_v<Stage, stage::Decoding> ? is<stage::Sent>() : is<stage::Unassigned>());
    }
    return stage_.emplace<Stage>();
  }
  // Null unless it is held, queued, paused or backing off.
  const stage::Wait* wait() const;
  stage::Held& held() { return std::get<stage::Held>(stage_); }
  bool isQueued() const { return is<stage::Queued>() || is<stage::Backoff>(); }
  bool isRunning() const { return is<stage::Sent>() || is<stage::Decoding>(); }
  // Resets the attempt for a retry, and leaves the call unassigned.
  void forgetAttempt();
  // From now on it is this request, which `forms` has. It must be unassigned.
  void takeForm(const std::optional<Form>& form);
  // Returns the decision, and hands over the waits that have ended since the last one.
  Decision takeDecision();
  void wake(Outbox& outbox) const { outbox.wake(worker, id); }

  const config::Route& route() const { return pool->route(); }
  // The call must have been assigned to an endpoint.
  EndpointId endpoint() const { return ensured(decision.endpoint); }
  Duration maxWait() const { return qos.max_wait.value_or(route().queue.max_wait); }
  size_t length() const { return fingerprint ? fingerprint->length() : 0; }
  // These need the request. From `prompt` on, it must be readable.
  const std::string& model() const { return upstreamModel(route(), *request); }
  std::string_view modelAt(EndpointId at) const {
    const std::string_view renamed = pinned ? pinned_model : pool->modelAt(at);
    return renamed.empty() ? request->scan.model : renamed;
  }
  bool isGated() const {
    return route().prewarm.mode != config::GateMode::Off && dialect->isGated() &&
           !request->hint.off && !request->scan.skips_cache && !request->scan.bypasses_gate;
  }
  const Prompt& prompt() const { return request->read(); }
  Prefix whole() const { return {&prompt(), length()}; }
  Prefix shareable() const { return {&prompt(), request->shareable}; }

  const CallId id;
  const WorkerId worker;
  const std::shared_ptr<Pool> pool;
  const Api client_api;
  const size_t body_bytes;
  const std::optional<Hash> session;
  const std::optional<EndpointId> pinned;
  const std::string_view
      pinned_model; // As it was on arrival, since its endpoint may leave the pool.
  const QosClass qos;
  const bool is_traced;
  const MonoTime arrived_at;

  std::shared_ptr<const Request> request; // Null from its first output on, to free the body.
  // These four follow from the request.
  const Dialect* dialect = nullptr;
  std::shared_ptr<const Fingerprint> fingerprint; // Null if it is unreadable.
  size_t size = 0;                                // Its prompt's length, or else its body's.
  bool is_plain_text = false;

  Forms forms;
  Decision decision;
  Attempt attempt;
  GateHistory gate;
  RetryHistory retries;
  std::vector<EndpointId> whole_at; // Where it needs no hand-off, as of its last placement.
  size_t min_shared = 0;            // `min_prefix_tokens`, in bytes.
  size_t reachable = 0;             // The most of its prompt that any endpoint had cached.
  bool has_place = false;           // It counts towards `max_waiting`, even between two waits.
  bool has_been_counted = false;    // Towards hot prefixes and sessions.

private:
  void setRequest(std::shared_ptr<const Request> next);

  std::variant<stage::Unassigned, stage::Held, stage::Queued, stage::Backoff, stage::Paused,
               stage::Translating, stage::Sent, stage::Decoding, stage::Refused>
      stage_;
};

// Whether one call should go before another, leaving aside whose turn it is.
inline bool precedes(const Call& call, const Call& other) {
  return std::pair(-call.qos.priority, call.id) < std::pair(-other.qos.priority, other.id);
}

// What counts towards a call's `max_wait`: all since its arrival but holds and withdrawn attempts.
Duration timeQueued(const Call& call, MonoTime now);

} // namespace warmgate::router
