#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/trial/request.h"
#include "tools/trial/slo.h"
#include "tools/trial/stream_check.h"

namespace warmgate::trial {

// The servers whose state and metrics are kept as evidence.
struct Watched {
  std::vector<config::Url> admins;
  std::string admin_token; // Never print it.
  // If there are none: the gateways' own engines, or without `admins`, the servers under load.
  std::vector<config::Url> engines;
};

struct Options {
  // Offers go to each in turn.
  std::vector<config::Url> urls;
  Caller caller;
  Watched watched;
  std::filesystem::path out;
  WorkloadOptions workload;
  Slo slo;
  Accounting accounting = Accounting::Ids;
  // An offer is not sent if this many calls are open, or if it is this late.
  size_t max_in_flight = 4096;
  Duration max_lag = std::chrono::milliseconds(100);
  // The measured offers follow the warm-up's without a break.
  bool no_drain = false;
};

} // namespace warmgate::trial
