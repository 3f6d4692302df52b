#pragma once

#include <functional>

#include "config/result.h"
#include "tools/trial/options.h"
#include "tools/trial/summary.h"

namespace warmgate::trial {

using OnProgress = std::function<void(const Summary& so_far, size_t in_flight)>;

// Plays the workload until its end, SIGINT or SIGTERM, and writes its files in `options.out`,
// which must be an empty folder.
Result<Summary> run(const Options& options, Workload& workload, const OnProgress& on_progress);

} // namespace warmgate::trial
