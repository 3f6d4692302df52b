#pragma once

#include <map>
#include <optional>
#include <vector>

#include "config/config.h"
#include "router/context.h"
#include "router/gate.h"
#include "router/health.h"
#include "router/throttle.h"
#include "router/waiting_room.h"

namespace warmgate::router {

// One endpoint's state, its permits and its queue, with the gate in front of them.
class Endpoint {
public:
  Endpoint(EndpointId id, Context& context, WaitingRoom& room);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint() { setDeadline(std::nullopt); }

  // What the routes that name it ask for.
  struct Uses {
    bool gate = false; // If not, its slots are left to the engine.
    bool renew = false;
  };

  void configure(const config::Endpoint& settings, Uses uses);
  // It is no longer in the config.
  void retire() { uses_.renew = false; }

  EndpointId id() const { return id_; }
  journal::EndpointState probedState() const { return seen_.state; }
  // Before its first probe an endpoint takes calls, and they wait.
  bool probed() const { return probed_; }
  bool takesCalls() const { return !probed_ || seen_.state == journal::EndpointState::Up; }
  // It takes calls, and is neither ejected nor paused.
  bool isFit() const { return takesCalls() && !health_.isEjected() && !throttle_.isPaused(); }
  bool isIdle() const { return calls() == 0 && gate_.isIdle(); }
  config::EngineKind engine() const { return engine_kind_; }
  bool canSendNow(const Call& call) const;
  size_t minShared(const Call& call) const;
  EndpointLoad load() const;
  size_t calls() const { return running_ + queue_.size() + gate_.held(); }
  Gate& gate() { return gate_; }
  Health& health() { return health_; }
  const Health& health() const { return health_; }
  const Throttle& throttle() const { return throttle_; }

  // Holds, sends, queues or refuses a loose call.
  void admit(Call& call);
  // The call has ended, or its attempt here has.
  void remove(Call& call, const Outcome& outcome);
  // Makes a queued call loose.
  void dequeue(Call& call);
  void refuse(Call& call, journal::Code code);
  // Whether the sender's wait took what the pre-warm cost.
  bool onPrewarmEnded(WarmerId id, const PrewarmResult& result);
  void onDeadline();
  void observe(const Observation& seen);
  void eject();
  // Makes loose the calls that wait here for anything but a warmer.
  std::vector<Call*> takeDisplaced();
  // Admits what the gate has released, and hands out free permits. It ends every event.
  void advance();

private:
  bool isBelowItsLimit() const;
  bool hasPermit() const;
  journal::Code waitReason() const;
  Call* firstQueued() const;
  void hold(Call& call, const Plan& plan);
  void send(Call& call);
  void enqueue(Call& call);
  void handOutPermits();
  void onAttemptEnded(Call& call, const Outcome& outcome);
  void onRateLimited(uint64_t round, const Fault& fault);
  void readmit();
  void setDeadline(std::optional<MonoTime> at);
  bool wantsSlots() const;
  void replaceEngine();

  EndpointId id_;
  config::Endpoint settings_;
  Uses uses_;
  Context& context_;
  WaitingRoom& room_;
  Rates rates_;
  Gate gate_;
  Health health_;
  Throttle throttle_;
  Observation seen_{.state = journal::EndpointState::Loading};
  config::EngineKind engine_kind_ = config::EngineKind::Auto;
  bool probed_ = false;
  bool manages_slots_ = false;
  size_t running_ = 0;
  std::map<CallId, Call*> queue_; // In the order of arrival, which a hold does not change.
  journal::Code queued_for_ = journal::Code::EngineLoading;
  std::optional<MonoTime> deadline_;
};

} // namespace warmgate::router
