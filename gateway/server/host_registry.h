#pragma once

#include <deque>

#include "gateway/discovery/discovery.h"
#include "gateway/runtime/worker.h"
#include "gateway/upstream/health_checker.h"
#include "gateway/upstream/kv_listener.h"
#include "gateway/upstream/role_switch.h"

namespace warmgate::gateway {

// Turns the config's endpoints and what discovery finds into hosts, and tells the router. It checks
// each host for as long as a pool or a call may use it. It lives on the control loop.
class HostRegistry {
public:
  // `on_checked` runs once, when every host has had its first health check.
  HostRegistry(net::EventLoop& loop, Services& services, Discovery& discovery,
               std::deque<Worker>& workers, std::function<void()> on_checked);

  // New calls get this snapshot from now on.
  void apply(const std::shared_ptr<const ConfigSnapshot>& snapshot);
  void onDiscovered();
  void reportEjection(const router::effect::ReportEjection& ejection);
  void switchRole(const router::effect::SwitchRole& order);

private:
  struct Known {
    Hosts by_id;
    std::multimap<std::string, std::shared_ptr<const Host>> by_name;
    router::EndpointId free_id = 0; // None below it is free.
  };

  // Sets the snapshot's hosts, and returns the members to pass to the router.
  router::Members assignHosts(const ConfigSnapshot& snapshot);
  std::shared_ptr<const Host> identify(Host host, Known& known) const;
  void journalPrices(const ConfigSnapshot& snapshot, const router::Members& members);
  void carryDrainsOver(const HostGroups& earlier, const ConfigSnapshot& snapshot);
  void watch(const ConfigSnapshot& snapshot);
  void onNews(const std::string& server, const std::optional<EngineLayout>& layout);
  void dropUnused();
  // Runs `then` here, once each worker has had a turn of its loop.
  void refreshWorkers(std::function<void()> then);
  void checkStarted();

  net::EventLoop& loop_;
  Services& services_;
  Discovery& discovery_;
  std::deque<Worker>& workers_;
  std::function<void()> on_checked_;
  std::map<router::EndpointId, HealthChecker> checkers_;
  std::map<router::EndpointId, KvListener> listeners_;
  std::map<router::EndpointId, RoleSwitch> switches_; // The last of each.
  std::map<std::string, EngineLayout> layouts_;       // By server.
  size_t members_ = 0;
  bool has_new_layouts_ = false;
  net::Event next_sweep_;
  net::Event next_layout_{loop_, [this](short) { onDiscovered(); }};
};

} // namespace warmgate::gateway
