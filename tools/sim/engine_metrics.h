#pragma once

#include <chrono>
#include <string>

#include "tools/sim/counters.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// The counters under the names and labels of `options.engine`, in Prometheus's text format.
// Empty for a generic engine.
std::string engineMetricsText(const Counters& counters, const Options& options,
                              std::chrono::system_clock::time_point started);

} // namespace warmgate::sim
