#pragma once

#include <memory>

#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

// Agents' conversations: the workloads Chat and Fanout.
std::unique_ptr<Planner> planConversations(const WorkloadOptions& options);

} // namespace warmgate::trial
