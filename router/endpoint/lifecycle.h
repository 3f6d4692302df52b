#pragma once

#include "router/endpoint/endpoints.h"

namespace warmgate::router {

// An endpoint's own changes: reloads, health checks, roles, draining, ejection and rate limits.
class Lifecycle {
public:
  using Closure = EndpointStatus::Closure;

  Lifecycle(const Clock& clock, TimerQueue& timers, Outbox& outbox, Endpoints& endpoints)
      : clock_(clock), timers_(timers), outbox_(outbox), endpoints_(endpoints) {}

  void configure(Endpoint& endpoint, const config::Endpoint& settings, EndpointStatus::Uses uses);
  void observe(Endpoint& endpoint, const HealthReport& report);
  // The role lasts until the config changes it. Running calls are not affected.
  void setRole(Endpoint& endpoint, config::Role role);
  // Keeps the role automatic.
  void moveToRole(Endpoint& endpoint, config::Role role, std::string cause);
  // Closes an engine whose role is automatic and its own to say, until it has said.
  void doubtRole(Endpoint& endpoint);
  void setClosed(Endpoint& endpoint, Closure closure, bool is_closed);
  // Has its conversations warmed elsewhere. False if it has none.
  bool beginMoves(Endpoint& endpoint);
  // A closed endpoint takes no more turns of its conversations.
  void stopServing(Endpoint& endpoint);
  // These three concern only the lane, if there is one.
  void eject(Endpoint& endpoint, ModelLane* lane, const OutlierDetector::Strike& last);
  void readmit(Endpoint& endpoint, ModelLane* lane);
  void onBackpressure(Endpoint& endpoint, const ModelLanes::Lane& lane, uint64_t round,
                      const UpstreamError& error, bool has_siblings);
  void onDeadline(Endpoint& endpoint);
  static void releaseHeld(Endpoint& endpoint);
  // Releases its held calls, and asks the scheduler to place its waiting calls again.
  void displace(Endpoint& endpoint);

  // These two come before and after an endpoint's permits are handed out.
  static void applySettings(Endpoint& endpoint);
  void reportAndRearm(Endpoint& endpoint);

private:
  static std::optional<MonoTime> leavesAt(const Endpoint& endpoint);
  static void replaceStrategy(Endpoint& endpoint);

  const Clock& clock_;
  TimerQueue& timers_;
  Outbox& outbox_;
  Endpoints& endpoints_;
};

} // namespace warmgate::router
