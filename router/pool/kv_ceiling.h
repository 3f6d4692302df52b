#pragma once

#include <algorithm>
#include <optional>

#include "router/events.h"

namespace warmgate::router {

// While an engine's memory is full, it gets a new request only when one ends. The others wait here,
// where they can be ordered and moved, and not inside the engine.
class KvCeiling {
public:
  void observe(const std::optional<KvReport>& report, size_t in_flight) {
    if (!report || !report->isFull()) {
      ceiling_ = SIZE_MAX;
      return;
    }
    // One is left in the engine's queue, so that it never idles between two reports.
    const size_t surplus = std::min(in_flight, std::max<size_t>(report->waiting, 1) - 1);
    ceiling_ = std::max<size_t>(in_flight - surplus, 1);
  }

  size_t permits() const { return ceiling_; }

private:
  size_t ceiling_ = SIZE_MAX;
};

} // namespace warmgate::router
