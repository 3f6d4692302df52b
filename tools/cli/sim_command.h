#pragma once

#include "tools/sim/options.h"

namespace warmgate::cli {

// `warmgate sim`: serves until SIGINT or SIGTERM. Returns the exit status.
int runSim(const sim::Options& options);

} // namespace warmgate::cli
