#pragma once

#include <memory>

#include "config/base/result.h"
#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

// The workload Trace: successive calls of the file, from a line that the seed picks.
Result<std::unique_ptr<Planner>> planReplay(const WorkloadOptions& options);

} // namespace warmgate::trial
