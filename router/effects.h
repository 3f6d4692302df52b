#pragma once

#include <variant>

#include "router/events.h"
#include "router/protocol/miss/provenance.h"
#include "router/protocol/translate/form.h"

namespace warmgate::router {

// What the router tells the gateway.

// How a request must be edited for the endpoint that it goes to.
struct RewriteOptions {
  config::EngineKind engine = config::EngineKind::Generic;
  std::string_view model; // Empty keeps the client's. It lasts as long as the route.
  std::optional<size_t> slot;
  std::optional<size_t> mark; // The place in the prompt for a cache marker of ours.

  const config::EngineProfile& profile() const { return config::profileOf(engine); }
};

// A wait at the gate that has ended.
struct Hold {
  EndpointId endpoint = 0;
  MonoTime since;
  Duration waited{};
  journal::Ending ended = journal::Ending::Answered;
  journal::WarmerKind warmer = journal::WarmerKind::Prewarm;
  WarmerId warm_id = 0;
  CallId warmer_call = 0;
  std::string peer_run; // Set if the warmer and its call are another gateway's.
  Hash prefix;
  int64_t prefix_tokens = 0;
  bool left = false;
  std::optional<journal::Sent> sent;
  journal::Unheld unheld = journal::Unheld::Unknown;
  std::optional<journal::CacheTtl> written_for; // If a miss would have paid for a cache write.
};

// Any other wait that has ended.
struct QueueWait {
  journal::Code reason = journal::Code::EngineBusy;
  MonoTime since;
  MonoTime until;
};

// What a call should be doing now. A call fetches its decision when it is woken, so wake-ups that
// come late, twice or out of order do no harm.
struct Decision {
  // `Router::translated` must follow `Translate`.
  enum class Action : uint8_t { Wait, Send, Refuse, Translate };

  Action action = Action::Wait;
  // Numbers the decisions to send. An attempt of an older generation must be withdrawn.
  uint32_t generation = 0;
  std::optional<EndpointId> endpoint;
  std::optional<EndpointId> decoder; // If so, `endpoint` only computes the prompt.
  // What the call is sent as, is to be translated into, or is refused for. Absent is as it came.
  std::optional<Form> form;
  // From `Router::retry`: its fallback needs this form. Once it is handed in, ask again.
  std::optional<Form> form_for_retry;
  bool may_lack_api = false; // If the endpoint does not know the path, `Router::lacksApi` is due.
  RewriteOptions rewrite;
  bool withdrawable = false; // If so, the client must see nothing before the first output.
  bool retriable = false; // If so, another endpoint might take over until the client sees a byte.
  bool withholds_output = false; // The endpoint broke off answers lately, so this one is withheld.
  // The attempt waits for this endpoint in vain, and should be offered for a retry.
  std::optional<EndpointId> lost;
  journal::Code refusal = journal::Code::Internal;
  Duration come_back_after{}; // With a refusal, if that is known.
  std::optional<journal::Verdict> gate;
  journal::WaitTimes waits{};
  Duration lease_wait{}; // Time spent waiting for a lease. It is not in `waits`.
  journal::CacheTtl cache_ttl = journal::CacheTtl::Usual; // Of its last breakpoint.
  WarmerId led_as = 0; // Its warmer id, if calls here or at another gateway waited for it.
  Provenance provenance;
  bool keeps_turn = false; // Its body is to be kept, in case its endpoint is drained.
  // These two are known at its end.
  bool is_at_fallback = false;
  bool implied_miss = false; // The reply omitted its cached tokens, which here means none.
  std::optional<journal::Usage> estimated_usage;
  // On arrival: the length of a newly hot prefix, which the gateway should pass to `Router::keep`.
  size_t keep = 0;
  // The waits that have ended since the last decision.
  std::vector<Hold> holds;
  std::vector<QueueWait> queue_waits;

  Duration waited(journal::Code reason) const {
    return Duration(waits[static_cast<size_t>(reason)]);
  }
};

// How the move of a conversation to another endpoint stands.
enum class TurnMove : uint8_t {
  Done, // Or it is not needed, or not possible.
  UnderWay,
  NoCapacity, // No endpoint can spare the time just now.
  CalledOff,  // So are the others from that endpoint.
};

struct PrewarmOrder {
  std::shared_ptr<const config::Route> route;
  std::shared_ptr<const Request> request; // The sender's.
  size_t length = 0;
  RewriteOptions rewrite;
  journal::PrewarmCause cause = journal::PrewarmCause::Burst;
  CallId sender = 0;                 // If a call has caused it.
  std::optional<EndpointId> decoder; // Set if the endpoint cannot prefill without one.
  journal::Usage worst_usage;
  journal::CacheTtl cache_ttl = journal::CacheTtl::Usual;
};

// A save of a llama.cpp slot to a file, or a restore from one.
struct SlotTransfer {
  size_t slot = 0;
  size_t file = 0;
  int64_t tokens = 0;           // Any other count means that the wrong state was copied.
  std::optional<Duration> took; // Filled in if it succeeded.
};

// First `save`; if that succeeds, all targets at once, each its `evict` and then its `restore`.
struct SlotCopy {
  struct Target {
    std::optional<SlotTransfer> evict;
    SlotTransfer restore;
  };

  std::optional<SlotTransfer> save;
  std::vector<Target> targets;
  bool reserves_source = false; // No call is sent to the saved slot until the copy ends.
};

namespace effect {

// These four are done on the loop of `worker`.
struct WakeCall {
  WorkerId worker = 0;
  CallId call = 0;
};
struct StartPrewarm {
  WorkerId worker = 0;
  WarmerId warmer = 0;
  EndpointId endpoint = 0;
};
struct CancelPrewarm {
  WorkerId worker = 0;
  WarmerId warmer = 0;
};
struct StartCopy {
  WorkerId worker = 0;
  WarmerId warmer = 0;
  EndpointId endpoint = 0;
};

struct Advise {
  EndpointId endpoint = 0;
  std::string_view advice; // A literal, for the operator's log.
};
struct ReportEjection {
  EndpointId endpoint = 0;
  bool is_ejected = false;
  std::string cause;
  std::string model; // Empty if it is for all models.
};
struct ReportState {
  EndpointId endpoint = 0;
  journal::EndpointState state = journal::EndpointState::Up;
  std::optional<config::EngineKind> engine; // Absent while it is not known.
  std::optional<config::Role> role;         // Absent if it has only ever been `both`.
  bool restarted = false;
  std::string cause; // Of a role that the router chose.
};
struct TakePeerEvents {};
// Its conversations are to be offered to `Router::moveTurn`, and then `Router::endMoves` called.
struct MoveTurns {
  EndpointId endpoint = 0;
};
// Asks an engine that has only one role at a time to change it, or with none, only what it is.
// `Router::onRoleKnown` must follow.
struct SwitchRole {
  EndpointId endpoint = 0;
  std::optional<config::Role> role;
  std::optional<EndpointId> decoder; // One that knows how much memory decoding takes.
};

} // namespace effect

// Work for the gateway, to be done outside the router's lock.
using Effect =
    std::variant<effect::WakeCall, effect::StartPrewarm, effect::CancelPrewarm, effect::StartCopy,
                 effect::Advise, effect::ReportEjection, effect::ReportState,
                 effect::TakePeerEvents, effect::MoveTurns, effect::SwitchRole>;

} // namespace warmgate::router
