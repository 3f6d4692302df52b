#pragma once

#include <string>
#include <vector>

#include "gateway/runtime/config_snapshot.h"
#include "tools/preflight/report.h"
#include "tools/trial/trial.h"

namespace warmgate::preflight {

struct Options {
  // What to ask for on a route whose `model` is a glob.
  std::vector<std::string> models;
  // A pattern for the names of the endpoints to check.
  std::string only = "*";
  // Whether it may send calls to metered endpoints.
  bool spends = false;
  // Whether to try each path from a prefill endpoint to one that can decode.
  bool ring = false;
  // For each request.
  Duration timeout = std::chrono::minutes(2);
};

// A snapshot with the hosts that discovery finds now.
Result<std::shared_ptr<const gateway::ConfigSnapshot>> prepare(config::Config config);

// Tests the live endpoints, one after another.
Report run(trial::Session& session, const gateway::ConfigSnapshot& snapshot, const Options& options,
           const trial::Progress& progress);

} // namespace warmgate::preflight
