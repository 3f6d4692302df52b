#pragma once

#include <map>

#include "router/endpoint/membership.h"
#include "router/placement/scheduler.h"

namespace warmgate::router {

// Moves the engines whose role is automatic between prefill and decode, one at a time.
class RoleBalancer {
public:
  RoleBalancer(const Clock& clock, TimerQueue& timers, Outbox& outbox, const Endpoints& endpoints,
               const Membership& membership, Lifecycle& lifecycle, Scheduler& scheduler)
      : clock_(clock), timers_(timers), outbox_(outbox), endpoints_(endpoints),
        membership_(membership), lifecycle_(lifecycle), scheduler_(scheduler) {}

  // Of a cluster's gateways only one does.
  void setDecides(bool decides) { decides_ = decides; }
  bool decides() const { return decides_; }
  // Some engine may have become automatic, or have come up.
  void reviewSoon();
  void review();
  // `role` is absent if the engine did not say.
  void onRoleKnown(Endpoint& endpoint, std::optional<config::Role> role);

private:
  struct Trend {
    int direction = 0; // More prefill engines, or fewer.
    int reviews = 0;
    int last_direction = 0;
    MonoTime moved_at = MonoTime::min();
  };

  // Of an engine that must be idle for a change.
  struct Switch {
    std::optional<config::Role> role;
    std::string cause;
    bool is_asked = false;
    MonoTime next_try = MonoTime::min(); // After it has refused a role.
    MonoTime next_ask = MonoTime::min(); // After it has not told its role.
  };

  void advanceSwitch(Endpoint& endpoint, std::span<Endpoint* const> members);
  // Returns whether any role was missing.
  bool staff(std::span<Endpoint* const> members);
  void balance(const config::Route& route, std::span<Endpoint* const> members);
  // The engine that is best spared for this role, or null.
  Endpoint* spareFor(config::Role role, std::span<Endpoint* const> members) const;
  void move(Endpoint& endpoint, config::Role role, std::string cause);

  const Clock& clock_;
  TimerQueue& timers_;
  Outbox& outbox_;
  const Endpoints& endpoints_;
  const Membership& membership_;
  Lifecycle& lifecycle_;
  Scheduler& scheduler_;
  bool decides_ = true;
  std::map<std::string, Trend> trends_; // By route.
  std::map<EndpointId, Switch> switches_;
  Timer review_;
};

} // namespace warmgate::router
