#pragma once

#include <string>

#include "tools/sim/engine/counters.h"

namespace warmgate::sim {

// The counters in Prometheus's text format.
std::string metricsText(const Counters& counters);

} // namespace warmgate::sim
