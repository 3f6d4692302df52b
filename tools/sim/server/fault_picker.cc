#include "tools/sim/server/fault_picker.h"

namespace warmgate::sim {

Fault FaultPicker::next() {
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

} // namespace warmgate::sim
