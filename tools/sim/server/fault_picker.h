#pragma once

#include <random>
#include <vector>

#include "tools/sim/options.h"

namespace warmgate::sim {

// Deals out faults at their rates. The same seed gives the same series.
class FaultPicker {
public:
  FaultPicker(std::vector<FaultRate> rates, uint64_t seed)
      : rates_(std::move(rates)), random_(seed) {}

  Fault next();

private:
  std::vector<FaultRate> rates_;
  std::mt19937_64 random_;
};

} // namespace warmgate::sim
