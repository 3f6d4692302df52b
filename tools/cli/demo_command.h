#pragma once

#include <optional>

#include "config/address.h"
#include "config/base/result.h"

namespace warmgate::cli {

struct DemoOptions {
  bool json = false;
  bool serve = false;
  std::optional<config::HostPort> listen;
  std::optional<config::HostPort> admin;
};

// `warmgate demo --serve`: a small simulated fleet under gentle traffic, until a signal stops it.
Result<void> serveDemo(const DemoOptions& options);

} // namespace warmgate::cli
