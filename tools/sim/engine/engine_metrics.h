#pragma once

#include <chrono>
#include <string>

#include "tools/sim/engine/engine.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// The engine's counters under the names and labels of `options.engine`, in Prometheus's text
// format. Empty for a generic engine.
std::string engineMetricsText(const Engine& engine, const Options& options,
                              std::chrono::system_clock::time_point started);

} // namespace warmgate::sim
