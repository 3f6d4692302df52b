#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/json.h"
#include "config/base/units.h"

namespace warmgate::trial {

// The counters of one of this machine's network interfaces.
struct Interface {
  struct Direction {
    uint64_t bytes = 0;
    uint64_t packets = 0;
    uint64_t errors = 0;
    uint64_t drops = 0;
  };

  std::string name;
  Direction received;
  Direction sent;
  std::optional<uint64_t> megabits_per_s;
};

using Interfaces = std::vector<Interface>;

// Empty if the system does not tell.
Interfaces readInterfaces();
// Reads the text of /proc/net/dev.
Interfaces parseInterfaces(std::string_view table);
Json jsonOf(const Interfaces& interfaces);

// Signs that the network limited a client that sent `prompt_bytes` between two readings. Only
// interfaces that can have carried those count.
std::vector<std::string> networkLimits(const Interfaces& before, const Interfaces& after,
                                       Duration between, uint64_t prompt_bytes);

} // namespace warmgate::trial
