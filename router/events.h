#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "router/ids.h"
#include "router/protocol/request.h"

namespace warmgate::router {

// What the gateway tells the router.

// An endpoint as the router sees it.
struct Member {
  EndpointId id = 0;
  config::Endpoint settings;
};

// For each endpoint of a config, in its order, the members that it stands for: itself, or those
// that were discovered.
using Members = std::vector<std::vector<Member>>;

// For so long the last turn of a conversation is kept, in case its endpoint is drained.
constexpr Duration kTurnsKeptFor = std::chrono::minutes(10);

// How queues treat a tenant's calls.
struct QosClass {
  Hash key; // Of the tenant's name. Anonymous calls all have the same.
  int priority = 0;
  std::optional<Duration> max_wait; // In place of the route's.
  double weight = 1;
};

struct Arrival {
  CallId id = 0;
  WorkerId worker = 0;
  std::shared_ptr<const config::Route> route; // Of a config that the router has been given.
  std::shared_ptr<const Request> request;
  std::string pinned; // The name of the endpoint that holds stored state which the call needs.
  QosClass qos;
  bool is_traced = false;      // If so, its decisions have its `queue_waits`.
  std::optional<Hash> session; // Of the id that its client gave, and of its tenant.
};

// A request whose shareable part is to stay warm on all the endpoints of a configured route.
struct Pin {
  std::string route;
  std::shared_ptr<const Request> request;
};

// Why a request to an endpoint failed.
struct UpstreamError {
  enum class Blame : uint8_t { NotTheEndpoint, Endpoint, EndpointOrBody };

  journal::Code code = journal::Code::UpstreamError;
  int status = 0; // Of the response, if one began.
  std::optional<Duration> retry_after;
  bool sent = true;      // If not, the endpoint cannot have seen it.
  bool repeated = false; // Another request on its connection has reported this failure.
  Hash body;             // Tells one bad body that is resent from many failing bodies.
  bool at_decoder = false;
  bool is_retriable = true; // If not, it would fail the same way anywhere.
  std::string cause;        // For people.

  bool is_full = false;       // The engine said that it has no room for another request.
  bool is_of_account = false; // It refused the endpoint's own key, or wants money.
  bool is_given_up = false;   // The router asked for the attempt's end, as its endpoint was lost.

  bool isBackpressure() const { return status == 429 || is_full; }
  // A 4xx that most likely any endpoint would give.
  bool isRejection() const {
    return code == journal::Code::UpstreamRejected && status != 408 && !isBackpressure() &&
           !is_of_account;
  }
  bool isAboutBody() const { return status == 400 || status == 413 || status == 422; }
  Blame blame() const {
    using enum journal::Code;
    if (is_given_up || isBackpressure()) {
      return Blame::NotTheEndpoint;
    }
    if (code == UpstreamUnreachable || code == UpstreamTruncated ||
        (code == UpstreamError && status > 501)) {
      return Blame::Endpoint;
    }
    // Engines answer 500, or an error inside a 200, to some bodies that they cannot handle.
    return code == UpstreamTimeout || code == UpstreamError || code == UpstreamRejected
               ? Blame::EndpointOrBody
               : Blame::NotTheEndpoint;
  }
};

// How a call or one of its attempts ended.
struct Outcome {
  std::optional<journal::Code> reason; // Absent is `ok`.
  const Reply* reply = nullptr;        // Of its last attempt, if that had one.
  Duration total{};
  std::optional<Duration> ttft;
  std::optional<UpstreamError> error; // If an attempt was under way and failed.
  bool lacks_hand_off = false;        // Of a prefill leg, whose reply should have had one.

  // If so, the endpoint may bill for it.
  bool mayHaveWorked() const {
    const int status = error ? error->status : 0;
    std::optional<journal::Code> failure;
    if (reason && journal::terminalOf(reason) == journal::Terminal::Failed) {
      failure = reason;
    } else if (error) {
      failure = error->code; // The client left before it was told.
    }
    return reply != nullptr && (!failure || (status >= 200 && status < 300) ||
                                (failure == journal::Code::UpstreamTimeout && status == 0));
  }
};

struct PrewarmResult {
  journal::Ending ended = journal::Ending::Answered;
  journal::Sent sent;
  Reply reply;
  std::optional<UpstreamError> error;
};

// What vLLM or SGLang says of its memory.
struct KvReport {
  double usage = 0;   // The share that running requests hold.
  size_t waiting = 0; // Requests that it has not started.
  std::optional<size_t> tokens;

  // The engine is out of KV memory: it queues requests, and would soon preempt running ones.
  bool isFull() const { return usage >= 0.98 || (usage >= 0.9 && waiting > 0); }
};

// What an engine's own events say of its cache.
struct KvEviction {
  bool cleared = false;
  // Entries last used at or before this time have been evicted. Absent if that is not known.
  std::optional<MonoTime> evicted_until;

  bool operator==(const KvEviction&) const = default;
};

using ModelNames = std::set<std::string, std::less<>>;

// What a health check learned of an endpoint.
struct HealthReport {
  journal::EndpointState state = journal::EndpointState::Up;
  config::EngineKind engine = config::EngineKind::Generic;
  size_t slots = 0;
  bool saves_slots = false;
  bool restarted = false;
  std::optional<KvReport> kv;
  std::shared_ptr<const ModelNames> models; // Null if it lists none.
  bool takes_own_requests = false;          // It serves the gateway with no client's credential.
  std::optional<size_t> cache_tokens;       // From an endpoint that has no `kv` to report.
  std::optional<size_t> context_tokens;     // The longest that it lists.
  bool pins_every_api = false;              // llama-server heeds `id_slot` in all its APIs.
  bool is_asleep = false;                   // Any request would wake it.
  bool may_serve = false;  // It is down only by its list of models, which some servers get wrong.
  bool is_frozen = false;  // It is down because it does not answer at all.
  bool is_working = false; // It has generated output since the check before.
};

} // namespace warmgate::router
