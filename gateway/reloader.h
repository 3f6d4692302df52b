#pragma once

#include <string>
#include <vector>

#include "config/load.h"
#include "gateway/engines/roster.h"

namespace warmgate::gateway {

// Reads the config again, and applies all of it or none. It lives on the control loop.
class Reloader {
public:
  struct Applied {
    std::string digest;
    std::vector<std::string> warnings;
  };

  Reloader(Services& services, Roster& roster, config::Loader load,
           std::function<void()> on_applied)
      : services_(services), roster_(roster), load_(std::move(load)),
        on_applied_(std::move(on_applied)) {}

  // The outcome is logged too.
  Result<Applied, config::Problems> reload();

private:
  Result<std::shared_ptr<const Setup>, config::Problems> prepare() const;
  void apply(const std::shared_ptr<const Setup>& setup);

  Services& services_;
  Roster& roster_;
  config::Loader load_;
  std::function<void()> on_applied_;
};

} // namespace warmgate::gateway
