#pragma once

#include <string>
#include <vector>

#include "config/load.h"
#include "gateway/discovery/discovery.h"
#include "gateway/server/host_registry.h"

namespace warmgate::gateway {

// Replaces the setup, wholly or not at all, when the config is read again or DNS has changed. It
// lives on the control loop.
class Reloader {
public:
  struct Applied {
    std::string digest;
    std::vector<std::string> warnings;
  };

  Reloader(net::EventLoop& loop, Services& services, HostRegistry& registry, config::Loader load,
           std::function<void()> on_applied);

  // The outcome is logged too.
  Result<Applied, config::Problems> reload();
  const Discovery& discovery() const { return discovery_; }

private:
  Result<std::shared_ptr<const ConfigSnapshot>, config::Problems> prepare() const;
  void rediscover();
  void apply(const std::shared_ptr<const ConfigSnapshot>& setup);

  Services& services_;
  HostRegistry& registry_;
  config::Loader load_;
  std::function<void()> on_applied_;
  Discovery discovery_;
};

} // namespace warmgate::gateway
