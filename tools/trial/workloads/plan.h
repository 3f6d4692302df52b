#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

// A stretch of a prompt. Passages with one id have the same text, up to the shorter's length.
struct Passage {
  uint64_t id = 0;
  size_t tokens = 0;
};

// An offer before its text is written. Time is counted in mean gaps between offers.
struct Plan {
  double at = 0;
  std::vector<Passage> passages;
  size_t output_tokens = 0;
};

// The part of a workload that differs between kinds.
class Planner {
public:
  virtual ~Planner() = default;
  virtual Plan next() = 0;
};

// Each token is a word of three letters, and a space.
std::string writePrompt(const std::vector<Passage>& passages);

// Independent calls: the workloads Cold and Prefix.
std::unique_ptr<Planner> planFamilies(const WorkloadOptions& options);
// Agents' conversations: the workloads Chat and Fanout.
std::unique_ptr<Planner> planConversations(const WorkloadOptions& options);
// The workload Trace: successive calls of the file, from a line that the seed picks.
Result<std::unique_ptr<Planner>> planReplay(const WorkloadOptions& options);

} // namespace warmgate::trial
