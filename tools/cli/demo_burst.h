#pragma once

#include <string>
#include <vector>

#include "config/address.h"
#include "config/base/result.h"
#include "config/base/units.h"

namespace warmgate::cli {

// What the client of one call saw.
struct DemoCall {
  std::string id;
  Duration ttft{};
  Duration held{};
};

// Calls that are sent at once and share one system prompt, a made-up handbook.
struct Burst {
  std::string id = "demo"; // With several calls, each appends its number.
  size_t handbook = 0;
  size_t calls = 1;
  size_t shared_bytes = 0;
  size_t first_question = 1;
  bool streamed = true;
};

Result<std::vector<DemoCall>> sendBurst(const config::HostPort& gateway, const Burst& burst);

} // namespace warmgate::cli
