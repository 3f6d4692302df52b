#pragma once

#include <chrono>
#include <cstdint>

#include "config/base/units.h"

namespace warmgate::net {

inline MonoTime now() {
  return monoNow();
}

// A monotonic stamp carried back to wall time, in microseconds since the epoch.
inline int64_t wallMicros(MonoTime stamp) {
  const auto wall = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  return (wall - (now() - stamp)).time_since_epoch().count();
}

} // namespace warmgate::net
