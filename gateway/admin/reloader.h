#pragma once

#include <string>
#include <vector>

#include "config/load.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// Checks all of a config that its loader cannot, such as certificates and pinned files.
Result<std::shared_ptr<const ConfigSnapshot>>
prepareSnapshot(config::Config config, const ConfigSnapshot* earlier = nullptr);

// Reads the config again, and applies it wholly or not at all. It lives on the control loop.
class Reloader {
public:
  using Apply = std::function<void(const std::shared_ptr<const ConfigSnapshot>&)>;

  struct Applied {
    std::string digest;
    std::vector<std::string> warnings;
  };

  Reloader(Services& services, config::Loader load, Apply apply)
      : services_(services), load_(std::move(load)), apply_(std::move(apply)) {}

  // The outcome is logged too.
  Result<Applied, config::Problems> reload();

private:
  Result<std::shared_ptr<const ConfigSnapshot>, config::Problems> prepare() const;

  Services& services_;
  config::Loader load_;
  Apply apply_;
};

} // namespace warmgate::gateway
