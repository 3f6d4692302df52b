#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "config/address.h"
#include "tools/trial/stream_check.h"
#include "tools/trial/workload.h"

namespace warmgate::trial {

struct Options {
  config::Url url;
  std::string model;
  std::filesystem::path out;
  WorkloadOptions workload;
  Accounting accounting = Accounting::Ids;
  // An offer is not sent if this many calls are open, or if it is this late.
  size_t max_in_flight = 4096;
  Duration max_lag = std::chrono::milliseconds(100);
  // For a whole call.
  Duration timeout = std::chrono::minutes(10);
};

} // namespace warmgate::trial
