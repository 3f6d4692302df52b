#pragma once

#include "router/call/fair_queue.h"
#include "router/call/model_lanes.h"
#include "router/endpoint/cache_tracker.h"
#include "router/pool/aimd_limiter.h"
#include "router/pool/answer_pace.h"
#include "router/pool/api_support.h"
#include "router/pool/hand_off_record.h"
#include "router/pool/hit_counter.h"
#include "router/pool/kv_ceiling.h"
#include "router/pool/outlier_detector.h"
#include "router/pool/peer_loads.h"
#include "router/pool/turn_history.h"
#include "router/warmup/renewals.h"
#include "router/warmup/warmup_queue.h"

namespace warmgate::router {

// The parts of one endpoint, and the questions that take several of them to answer. `Admission`,
// `Completion` and `Lifecycle` change it.
struct Endpoint {
  // The router-wide objects. Each part of an endpoint is given only those that it needs.
  struct Shared {
    const Clock& clock;
    TimerQueue& timers;
    Outbox& outbox;
    Counters& counters;
    PrefixIndex& index;
    WaitRegistry& waits;
    const Leases& leases;
    const StoredPrefixes& stored;
    Renewals::Budget& renewal_budget;
  };

  Endpoint(EndpointId its_id, const Shared& shared);

  journal::EndpointState state() const;
  // Calls should come here only if they have nowhere else to go.
  bool isSuspect() const { return outliers.isSuspect() || pace.is_overdue || status.isDoubtful(); }
  bool isFit() const {
    return status.takesCalls() && !status.isLeaving() && !isSuspect() && !limiter.isPaused();
  }

  // Of a call of this gateway or another.
  void onFirstToken(LoadShare& share, bool is_readable);

  // The same questions for one call, which at a provider go by its lane too.
  const ModelLane* laneOf(const Call& call) const;
  void findLane(Call& call);
  AnswerPace& paceOf(const Call& call) {
    return call.attempt.lane ? call.attempt.lane->pace : pace;
  }
  bool isSuspectFor(const Call& call) const;
  bool isFitFor(const Call& call) const;
  bool isNarrowedFor(const Call& call) const;
  bool laneHasPermit(const Call& call) const;
  Duration pauseLeft(const Call& call) const;
  // The length of its context if the call may need more, and otherwise `SIZE_MAX`.
  size_t contextFor(const Call& call) const;

  size_t waiting() const { return queue.size() + gate.holds.size() + backing_off + lanes.parked(); }
  size_t calls() const { return running + waiting(); }
  size_t callsOfAllGateways() const { return calls() + peers.calls(); }
  // A request for a lease keeps a permit for its sender.
  size_t inFlight() const {
    return running + gate.jobs.prewarmsInFlight() + gate.warmers.countLeaseRequests();
  }
  size_t permits() const {
    const size_t usual = status.settings().max_in_flight;
    return std::min({limiter.permits(usual), kv.permits(), peers.leaveOf(usual)});
  }
  bool isBelowItsLimit() const {
    return status.isUp() && !status.isDraining() && inFlight() < permits();
  }
  bool hasPermit() const { return isBelowItsLimit() && gate.strategy()->hasIdleSlot(); }
  bool hasSparePermit() const { return queue.empty() && hasPermit(); }
  // Why the calls in its queue wait.
  journal::Code waitReason() const;
  // The code that refuses a call when the queue is full.
  journal::Code refusalWhenFull() const;
  size_t minShared(const Call& call) const;
  // How much of a prompt it has computed and still holds.
  size_t warmLength(const PrefixIndex::Path& path) const {
    return path.warmAfter(id, cache.clearedAt(), cache.horizon()).length;
  }
  EndpointLoad stats() const;
  // What the cluster is to be told, but for its role.
  GatewayLoad ownLoad() const;

  const EndpointId id;
  EndpointStatus status;
  ApiSupport apis{status.settings()};
  OutlierDetector outliers;
  AimdLimiter limiter;
  ModelLanes lanes;
  AnswerPace pace;
  HandOffRecord hand_offs;
  KvCeiling kv;
  Rates rates;
  CacheEstimate cache;
  LoadModel load;
  HitCounter hits;
  TurnHistory turns;
  PeerLoads peers;
  GatewayLoad told; // To the cluster.
  const EndpointView view;
  Gate gate;
  CacheTracker tracker;
  WarmupQueue warmup;
  Renewals renewals;
  FairQueue queue;
  journal::Code queued_for = journal::Code::EngineLoading; // The queued calls' wait reason.
  std::map<const Pool*, size_t> queued_by_pool;
  size_t running = 0;
  size_t backing_off = 0;
  size_t handing_off = 0;               // Prefills whose KV a decoder may still have to fetch.
  size_t handed_bytes = 0;              // The prompts of its decode legs.
  std::optional<MonoTime> moving_since; // While its conversations are warmed elsewhere.
  bool is_switching = false;            // This gateway is changing its role.
  Timer timer;
};

} // namespace warmgate::router
