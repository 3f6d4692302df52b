#pragma once

#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

// The workload Agents. `options` has its defaults.
Result<std::unique_ptr<Workload>> makeAgents(const WorkloadOptions& options);

} // namespace warmgate::trial
