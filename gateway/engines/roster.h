#pragma once

#include <map>
#include <memory>
#include <vector>

#include "gateway/engines/prober.h"

namespace warmgate::gateway {

// Keeps a prober for each endpoint that is configured, or that a call from before a reload may
// still use. It lives on the control loop.
class Roster {
public:
  Roster(net::EventLoop& loop, Services& services);

  // The setup has been published.
  void adopt(const std::shared_ptr<const Setup>& setup);
  void reportEjection(router::EndpointId endpoint, bool ejected);

private:
  void checkStarted();
  void dropUnused();

  net::EventLoop& loop_;
  Services& services_;
  std::map<router::EndpointId, Prober> probers_;
  std::vector<std::weak_ptr<const Setup>> setups_;
  net::Event next_sweep_;
};

} // namespace warmgate::gateway
