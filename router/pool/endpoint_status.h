#pragma once

#include <bitset>

#include "router/effects.h"

namespace warmgate::router {

// What the config, the health checks and the operator have said of one endpoint.
class EndpointStatus {
public:
  // What the routes that name it ask for.
  struct Uses {
    bool gate = false; // If not, its slots are left to the engine.
    bool renew = false;
    bool is_shared = false; // With other gateways.
    size_t routes = 0;
    Duration warm_drain{}; // The longest that it may serve its conversations after a drain.

    bool operator==(const Uses&) const = default;
  };

  // Why it gets no new calls.
  enum class Closure : uint8_t { Operator, Terminating, RoleSwitch, PeersSwitch };

  // What a health check has changed.
  struct Change {
    bool of_state = false;
    bool of_models = false;
    bool has_new_cache = false;
  };

  void configure(const config::Endpoint& settings, Uses uses);
  // It is in no pool of the present config.
  void retire() {
    uses_.renew = false;
    is_retired_ = true;
  }
  // The gateway is shutting down.
  void stop() { is_stopping_ = true; }
  // Returns whether it changed. `cause` is for the journal.
  bool setRole(config::Role role, std::string cause = {});
  void setAutomatic(bool is_automatic) { is_automatic_ = is_automatic; }
  void setClosed(Closure closure, bool is_closed) {
    closures_[static_cast<size_t>(closure)] = is_closed;
  }
  void setLeaving(bool is_leaving) { is_leaving_ = is_leaving; }
  Change observe(const HealthReport& report);
  // From now on it counts as the engine that the last health check found.
  void adoptEngine();
  // Absent if the journal has this state already.
  std::optional<effect::ReportState> takeReport(EndpointId id, journal::EndpointState state);

  const config::Endpoint& settings() const { return settings_; }
  const Uses& uses() const { return uses_; }
  const HealthReport& report() const { return report_; }
  uint64_t salt() const { return salt_; }
  config::EngineKind engine() const { return engine_; }
  const config::EngineProfile& profile() const { return config::profileOf(engine_); }
  bool knowsEngine() const { return engine_ != config::EngineKind::Auto; }
  config::Role role() const { return role_; }
  bool isUp() const { return report_.state == journal::EndpointState::Up || report_.may_serve; }
  // It fails its health check, and only a call can show whether it serves all the same.
  bool isDoubtful() const { return report_.may_serve && !has_served_; }
  void onServed() { has_served_ = true; }
  bool isChecked() const { return is_checked_; }
  bool isRetired() const { return is_retired_; }
  bool hasAutomaticRole() const { return is_automatic_; }
  bool isClosedBy(Closure closure) const { return closures_[static_cast<size_t>(closure)]; }
  bool isClosed() const { return closures_.any(); }
  // It is closed, but serves its conversations until they have been warmed elsewhere.
  bool isLeaving() const { return is_leaving_; }
  bool isDraining() const { return isClosed() && !is_leaving_; }
  bool isStopping() const { return is_stopping_; }
  // Tells apart the accounts that requests are billed to here.
  Hash accountOf(const Request& request) const {
    return settings_.api_key.empty() ? request.caller : Hash();
  }
  bool isMetered() const { return settings_.metered; }
  // Before its first health check an endpoint takes calls, and they wait.
  bool takesCalls() const { return !isDraining() && (!is_checked_ || isUp()); }
  bool managesSlots() const { return manages_slots_; }
  // No gateway can know what a slot holds if others fill it too.
  bool shouldManageSlots() const {
    return report_.slots > 0 && uses_.gate && !uses_.is_shared &&
           config::profileOf(report_.engine).has_slots;
  }
  // Absent if its list of models cannot tell. A provider serves aliases that it does not list.
  std::optional<bool> lists(std::string_view model) const;
  bool lacks(std::string_view model) const { return lists(model) == false; }
  // Many servers answer to any name, whatever they list.
  bool refuses(std::string_view model) const {
    return (profile().checks_model_name || has_refused_unlisted_) && lacks(model);
  }
  void onRefusedUnlisted() { has_refused_unlisted_ = true; }

private:
  config::Endpoint settings_;
  Uses uses_;
  uint64_t salt_ = 0;
  HealthReport report_{.state = journal::EndpointState::Loading};
  config::EngineKind engine_ = config::EngineKind::Auto;
  config::Role role_ = config::Role::Both;
  std::optional<journal::EndpointState> journaled_;
  std::string role_cause_; // Until it is journaled.
  bool has_had_role_ = false;
  bool has_engine_ = false;
  bool has_restarted_ = false; // A restart that is not yet journaled.
  bool is_checked_ = false;
  bool has_served_ = false; // Since its state last changed.
  bool has_refused_unlisted_ = false;
  bool is_retired_ = false;
  std::bitset<4> closures_;
  bool is_leaving_ = false;
  bool is_automatic_ = false;
  bool is_stopping_ = false;
  bool manages_slots_ = false;
};

} // namespace warmgate::router
