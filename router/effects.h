#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "journal/codes.h"
#include "journal/format/records.h"
#include "router/prefix/hash.h"
#include "router/protocol/reply/reply.h"

// What passes between the router and the gateway.
namespace warmgate::router {

struct Request;

using CallId = uint64_t; // Rises in the order of arrival.
using WarmerId = uint64_t;
using EndpointId = size_t;
using WorkerId = size_t;

// Whose call it is, as far as a queue cares.
struct QosClass {
  Hash key; // Of its name. Calls without one are all the same.
  int priority = 0;
  std::optional<Duration> max_wait; // In place of the route's.
};

struct Arrival {
  CallId id = 0;
  WorkerId worker = 0;
  std::shared_ptr<const config::Route> route;
  std::shared_ptr<const Request> request;
  std::optional<EndpointId> pinned; // It holds the stored state that the call needs.
  QosClass claim;
  bool is_traced = false; // If so, its decision have its `queue_waits`.
};

// A request whose shareable part is to stay warm on all the endpoints of a configured route.
struct Pin {
  std::string route;
  std::shared_ptr<const Request> request;
};

// How a request must be fitted to the endpoint that it goes to.
struct RewriteOptions {
  config::EngineKind engine = config::EngineKind::Generic;
  std::optional<size_t> slot;
  std::optional<size_t> mark; // The place in the prompt for a cache marker of ours.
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
  std::string peer_run; // If those two are another gateway's.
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
  enum class Action : uint8_t { Wait, Send, Refuse };

  Action action = Action::Wait;
  // Names one order to send. A call whose attempt has an older one must withdraw that attempt.
  uint32_t generation = 0;
  std::optional<EndpointId> endpoint;
  std::optional<EndpointId> decoder; // If so, `endpoint` only computes the prompt.
  RewriteOptions rewrite;
  bool withdrawable = false; // If so, the client must see nothing before the first output.
  bool retriable = false; // If so, another endpoint might take over until the client sees a byte.
  journal::Code refusal = journal::Code::Internal;
  Duration come_back_after{}; // With a refusal, if that is known.
  std::optional<journal::Verdict> gate;
  journal::WaitTimes waits{};
  Duration lease_wait{}; // For the cluster to say who warms. It is no part of `waits`.
  journal::CacheTtl cache_ttl = journal::CacheTtl::Usual; // That all its breakpoints ask for.
  WarmerId led_as = 0; // If calls have waited for it, here or at another gateway.
  // These two are known at its end.
  bool implied_miss = false; // The reply counted no cached tokens, and had none.
  std::optional<journal::Usage> estimated_usage;
  // On arrival: this much of its prompt has become hot, and the router would like a copy to keep.
  size_t keep = 0;
  std::vector<Hold> holds;            // Those that ended since the last decision.
  std::vector<QueueWait> queue_waits; // The same.
  // Its route, if discovery has changed that since it began. Those before the last name endpoints
  // that it still has to do with, and so keep their ids in use.
  std::vector<std::shared_ptr<const config::Route>> later_routes;
};

// What else is known of a request that its endpoint failed.
struct Fault {
  int status = 0; // Of the response, if one began.
  std::optional<Duration> retry_after;
  bool sent = true;      // If not, the endpoint cannot have seen it.
  bool repeated = false; // It shared its connection with a request that has reported this.
  Hash body;             // Tells one bad body that comes again from many bodies.
  bool at_decoder = false;
  std::optional<journal::Code> of_leg; // What is behind a `kv_transfer_failed`.
};

// How a call or one of its attempts ended.
struct Outcome {
  std::optional<journal::Code> reason; // Absent is `ok`.
  const Reply* reply = nullptr;        // Of its last attempt, if that had one.
  Duration total{};
  std::optional<Duration> ttft;
  Fault fault;
};

struct PrewarmOrder {
  std::shared_ptr<const config::Route> route;
  std::shared_ptr<const Request> request; // The sender's.
  size_t length = 0;
  RewriteOptions rewrite;
  journal::PrewarmCause cause = journal::PrewarmCause::Burst;
  CallId sender = 0;                 // If a call has caused it.
  std::optional<EndpointId> decoder; // If the endpoint computes nothing without one.
  journal::Usage worst_usage;
  journal::CacheTtl cache_ttl = journal::CacheTtl::Usual;
};

struct PrewarmResult {
  journal::Ending ended = journal::Ending::Answered;
  journal::Sent sent;
  Reply reply;
  Fault fault;
};

// A save of a llama.cpp slot to a file, or a restore from one.
struct SlotTransfer {
  size_t slot = 0;
  size_t file = 0;
  int64_t tokens = 0;           // Another count means that the state is not the one we meant.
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

// What vLLM or SGLang says of its memory.
struct KvReport {
  double usage = 0;   // The share that running requests hold.
  size_t waiting = 0; // Requests that it has not started.
  std::optional<size_t> tokens;

  // It keeps requests waiting for want of room, and would soon preempt others.
  bool isFull() const { return usage >= 0.98 || (usage >= 0.9 && waiting > 0); }
};

// What an engine's own events say of its cache.
struct KvEviction {
  bool cleared = false;
  std::optional<MonoTime>
      evicted_until; // What was last used up to then is gone. Absent if unknown.

  bool operator==(const KvEviction&) const = default;
};

using ModelNames = std::set<std::string, std::less<>>;

// What a probe learned of an endpoint.
struct HealthReport {
  journal::EndpointState state = journal::EndpointState::Up;
  config::EngineKind engine = config::EngineKind::Generic;
  size_t slots = 0;
  bool saves_slots = false;
  bool restarted = false;
  std::optional<KvReport> kv;
  std::shared_ptr<const ModelNames> models; // Null if it lists none.
  bool takes_own_requests = false;          // It serves the gateway with no client's credential.
};

// Work for the gateway, to be done outside the router's lock on the loop of `worker`.
struct Effect {
  enum class Kind : uint8_t {
    WakeCall,
    StartPrewarm,
    CancelPrewarm,
    StartCopy,
    Advise,
    Ejected,
    Returned,
    StateChanged,
    Announce, // There are notices to take.
  };

  Kind kind = Kind::WakeCall;
  WorkerId worker = 0;
  uint64_t id = 0; // Of the call or the warmer.
  EndpointId endpoint = 0;
  std::string_view advice; // A literal, for the operator's log.
  journal::EndpointState state = journal::EndpointState::Up;
  config::EngineKind engine = config::EngineKind::Auto;
  std::optional<config::Role> role; // Absent while it has never been another than `both`.
  bool restarted = false;
};

} // namespace warmgate::router
