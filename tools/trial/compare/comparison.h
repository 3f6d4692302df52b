#pragma once

#include <string>
#include <vector>

#include "tools/trial/compare/answer.h"

namespace warmgate::trial {

// The answers to the same prompts, in the same order.
struct Comparison {
  enum class Verdict : uint8_t { Same, EngineVaries, Different, Failed };

  std::vector<Answer> reference;
  std::vector<Answer> reference_alone; // One at a time, to learn what batching changes.
  std::vector<Answer> tested;          // Empty if the reference was only being recorded.

  Verdict verdictOn(size_t prompt) const;
  bool passes() const;
  Json json() const;
  std::string text() const;
};

} // namespace warmgate::trial
