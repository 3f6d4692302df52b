#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/base/units.h"

namespace warmgate::gateway {

struct ClusterStatus {
  enum class State : uint8_t { Off, Connecting, Up, Slow, Down };

  State state = State::Off;
  std::string cause; // Why it is not up.
  size_t peers = 0;
  std::optional<Duration> round_trip;
};

std::string_view name(ClusterStatus::State state);

} // namespace warmgate::gateway
