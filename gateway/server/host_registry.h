#pragma once

#include <map>
#include <memory>
#include <vector>

#include "gateway/upstream/kv_listener.h"
#include "gateway/upstream/health_checker.h"

namespace warmgate::gateway {

// Keeps a prober for each endpoint that is configured, or that a call from before a reload may
// still use. It lives on the control loop.
class HostRegistry {
public:
  // `on_probed` runs once, when every endpoint has had its first probe.
  HostRegistry(net::EventLoop& loop, Services& services, std::function<void()> on_probed);

  // The setup has been published.
  void adopt(const std::shared_ptr<const ConfigSnapshot>& setup);
  void reportEjection(router::EndpointId endpoint, bool ejected);

private:
  void checkStarted();
  void dropUnused();

  net::EventLoop& loop_;
  Services& services_;
  std::function<void()> on_probed_;
  std::map<router::EndpointId, HealthChecker> probers_;
  std::map<router::EndpointId, KvListener> listeners_;
  std::vector<std::weak_ptr<const ConfigSnapshot>> setups_;
  net::Event next_sweep_;
};

} // namespace warmgate::gateway
