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

  Fault next() {
    // The top 53 bits as a fraction, since the standard's distributions differ between libraries.
    double draw = static_cast<double>(random_() >> 11) * 0x1p-53;
    for (const FaultRate& candidate : rates_) {
      if (draw < candidate.rate) {
        return candidate.fault;
      }
      draw -= candidate.rate;
    }
    return {};
  }

private:
  std::vector<FaultRate> rates_;
  std::mt19937_64 random_;
};

} // namespace warmgate::sim
