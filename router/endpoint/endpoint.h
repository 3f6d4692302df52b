#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "config/config.h"
#include "router/pool/load_model.h"
#include "router/context.h"
#include "router/queue/fair_queue.h"
#include "router/gate/gate.h"
#include "router/pool/outlier_detector.h"
#include "router/pool/hit_counter.h"
#include "router/pool/kv_ceiling.h"
#include "router/pool/aimd_limiter.h"
#include "router/queue/wait_registry.h"

namespace warmgate::router {

// One endpoint's state, its permits and its queue, with the gate in front of them.
class Endpoint {
public:
  Endpoint(EndpointId id, Context& context, WaitRegistry& room);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint() { setDeadline(std::nullopt); }

  // What the routes that name it ask for.
  struct Uses {
    bool gate = false; // If not, its slots are left to the engine.
    bool renew = false;
    bool is_shared = false; // With other gateways.
    size_t routes = 0;
  };

  void configure(const config::Endpoint& settings, Uses uses);
  // It is no longer in the config.
  void retire();
  bool isRetired() const { return retired_; }

  EndpointId id() const { return id_; }
  // The same at every gateway that gives it this name.
  uint64_t salt() const { return salt_; }
  journal::EndpointState state() const;
  // Before its first probe an endpoint takes calls, and they wait.
  bool probed() const { return probed_; }
  bool takesCalls() const { return !draining_ && (!probed_ || isUp()); }
  // It takes calls, and is neither ejected nor paused.
  bool isFit() const { return takesCalls() && !health_.isEjected() && !throttle_.isPaused(); }
  bool isWarming() const { return warming_until_.has_value(); }
  bool isIdle() const { return calls() == 0 && gate_.isIdle(); }
  bool isMetered() const { return settings_.metered; }
  // Whether it can be sent a request that has lost its client's credential.
  bool takesOwnRequests() const { return seen_.takes_own_requests; }
  config::EngineKind engine() const { return engine_kind_; }
  // Absent if its list of models cannot tell.
  std::optional<bool> lists(std::string_view model) const;
  config::Role role() const { return role_; }
  config::Role configuredRole() const { return settings_.role; }
  // It lasts until the config changes the role. Running calls go on as they began.
  void setRole(config::Role role);
  // Whether its role and its paths let a call be placed here.
  bool mayBegin(const Call& call) const;
  // It would hand the call over, and no endpoint that could take it is up.
  bool lacksDecoder(const Call& call) const;
  bool canServe(const Call& call) const { return takesCalls() && !lacksDecoder(call); }
  // It would hand the call over, and no endpoint that could take it has a permit.
  bool awaitsDecoder(const Call& call) const;
  bool hasSparePermit() const { return queue_.empty() && hasPermit(); }
  bool canSendNow(const Call& call) const;
  // For a call that has no room to wait.
  journal::Code refusalWhenFull() const;
  size_t minShared(const Call& call) const;
  // How much of a readable call's prompt should be cached by the time that its turn comes.
  size_t cachedOf(const Call& call, const PrefixIndex::Path& path) const;
  // As far as the gateway knows. `path` is that of `prompt`.
  bool isWarm(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
              std::string_view upstream_model) const;
  EndpointLoad load() const;
  size_t calls() const { return running_ + waiting(); }
  size_t running() const { return running_; }
  // How many calls must end before this one could have a permit.
  size_t endsBeforeTurnOf(const Call& newcomer) const;
  Gate& gate() { return gate_; }
  OutlierDetector& health() { return health_; }
  const OutlierDetector& health() const { return health_; }
  const AimdLimiter& throttle() const { return throttle_; }
  const FairQueue& queue() const { return queue_; }
  const LoadModel& backlog() const { return backlog_; }
  const Rates& rates() const { return rates_; }
  const CacheEstimate& cache() const { return cache_; }

  // A loose call is now this endpoint's. Its prompt counts as cached here from now on, and not
  // from its answer, or a burst would scatter.
  void assign(Call& call);
  // Holds, sends, queues or refuses a loose call that is assigned here.
  void admit(Call& call) { admit(call, canSendNow(call)); }
  // A call that is assigned here waits before its retry.
  void rest(Call& call);
  // Makes a queued or resting call loose.
  void dequeue(Call& call);
  // A loose call goes elsewhere, or nowhere.
  void unassign(Call& call);
  void refuse(Call& call, journal::Code code);
  void onCallAnswered(Call& call);
  // The leg of a split call that was here has ended.
  void onPrefilled(Call& call, const Outcome& outcome);
  void onDecodeEnded(const Call& call, const Outcome& outcome);
  // The call has ended, or its attempt here has.
  void remove(Call& call, const Outcome& outcome);
  // Whether the sender's wait took what the pre-warm cost.
  bool onPrewarmEnded(WarmerId id, const PrewarmResult& result);
  // Makes loose and unassigns the calls that wait here for anything but a warmer.
  std::vector<Call*> takeDisplaced();
  // Admits what the gate has released, and hands out free permits. It ends every event.
  void advance();

  // Another gateway has sent it this. Gives how much of that was cached.
  size_t onPeerSent(const Fingerprint& prompt);
  void onPeerEnded(const Lease& lease, journal::Ending ending, bool is_history);
  // Without a `rival`, the cluster has not answered in time.
  void endClaim(WarmerId id, std::optional<LeaseConflict> rival);

  void onWarmerDeadline(WarmerId id);
  void onDeadline();
  void observe(const HealthReport& seen);
  void onCacheNews(const KvEviction& news);
  void eject();
  void setDraining(bool draining);
  // It needs a spare permit.
  WarmerId run(BackgroundPrewarm errand);
  void checkPinsSoon() { next_pin_check_ = context_.now; }

private:
  bool isUp() const { return seen_.state == journal::EndpointState::Up; }
  size_t waiting() const { return queue_.size() + gate_.held() + resting_; }
  size_t inFlight() const { return running_ + gate_.prewarmsInFlight() + gate_.pendingClaims(); }
  size_t permits() const;
  bool isBelowItsLimit() const;
  bool hasPermit() const;
  journal::Code waitReason() const;
  // Why a call waits or is refused, where `usual` says why the others do.
  journal::Code reasonFor(const Call& call, journal::Code usual) const {
    return lacksDecoder(call) ? journal::Code::EngineUnavailable : usual;
  }
  MonoTime lapsedUntil() const;
  std::optional<Duration> cacheLifetime(std::string_view upstream_model) const;
  // Whether the prefix has answered since `horizon`, and has been used since `evicted`.
  bool isWarmSince(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
                   MonoTime horizon, MonoTime evicted) const;
  void admit(Call& call, bool has_permit);
  void hold(Call& call, const Plan& plan);
  void send(Call& call);
  void refreshRunningPrompts();
  void enqueue(Call& call);
  void handOutPermits();
  void onAttemptEnded(Call& call, const Outcome& outcome);
  void onRequestEnded(MonoTime sent_at, uint64_t throttle_round, const Outcome& outcome);
  // True if it is an implied miss.
  bool countHits(const Call& call, const journal::Usage& usage);
  void learnFromReply(const Call& call, const Reply& reply);

  bool canSplit(const Call& call) const;
  config::Role roleFor(const Call& call) const;
  bool splits(const Call& call) const {
    return roleFor(call) == config::Role::Prefill && canSplit(call);
  }
  Call* nextWithDecoder() const;
  void pairWithDecoder(Call& call);

  void onRateLimited(uint64_t round, const Fault& fault);
  void readmit();
  void setDeadline(std::optional<MonoTime> at);
  bool wantsSlots() const;
  void replaceEngine();
  void reportState();

  void beginWarming();
  void dropErrands();
  void takeErrands(bool hot_too);
  bool needs(const BackgroundPrewarm& errand) const;
  // Whether it sent one. They go one at a time, so that each can build on the last.
  bool runNextErrand();
  std::optional<MonoTime> nextPinCheck() const;

  EndpointId id_;
  uint64_t salt_ = 0;
  config::Endpoint settings_;
  config::Role role_ = config::Role::Both;
  bool has_had_role_ = false;
  Uses uses_;
  Context& context_;
  WaitRegistry& room_;
  Rates rates_;
  CacheEstimate cache_;
  LoadModel backlog_;
  Gate gate_;
  OutlierDetector health_;
  AimdLimiter throttle_;
  KvCeiling kv_;
  HealthReport seen_{.state = journal::EndpointState::Loading};
  config::EngineKind engine_kind_ = config::EngineKind::Auto;
  std::optional<journal::EndpointState> reported_;
  bool retired_ = false;
  bool probed_ = false;
  bool draining_ = false;
  bool manages_slots_ = false;
  bool has_restarted_ = false; // And that is not yet reported.
  bool advised_of_hits_ = false;
  HitCounter hits_;
  size_t running_ = 0;
  std::map<std::pair<MonoTime, CallId>, Call*> in_cache_; // Running calls, by `placed_at`.
  size_t resting_ = 0;
  FairQueue queue_;
  journal::Code queued_for_ = journal::Code::EngineLoading;
  std::optional<MonoTime> deadline_;

  std::deque<BackgroundPrewarm> errands_;
  WarmerId errand_ = 0; // The last that was sent.
  std::optional<MonoTime> warming_until_;
  MonoTime warming_since_ = MonoTime::min();
  MonoTime next_pin_check_;
};

} // namespace warmgate::router
