#pragma once

#include <memory>

#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

// Independent calls: the workloads Cold and Prefix.
std::unique_ptr<Planner> planFamilies(const WorkloadOptions& options);

} // namespace warmgate::trial
