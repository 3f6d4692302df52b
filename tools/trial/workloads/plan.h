#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace warmgate::trial {

// A stretch of a prompt. Equal ids give equal text, and a shorter one starts a longer one.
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

} // namespace warmgate::trial
