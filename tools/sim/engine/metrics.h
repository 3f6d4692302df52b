#pragma once

#include <chrono>
#include <deque>
#include <string>

#include "tools/sim/engine/engine.h"

namespace warmgate::sim {

// The counters in Prometheus's text format: first under the simulator's own names, and then under
// those of the engine that it imitates.
std::string metricsText(const std::deque<Engine>& ranks, const Options& options,
                        std::chrono::system_clock::time_point started);

} // namespace warmgate::sim
