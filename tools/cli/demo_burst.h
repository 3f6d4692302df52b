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

// Questions about one system prompt, a handbook, that are all sent at once.
struct Burst {
  std::string id = "demo"; // Several calls each add their number to it.
  size_t handbook = 0;
  size_t calls = 1;
  size_t shared_bytes = 0;
  size_t first_question = 1;
  bool streamed = true;
};

Result<std::vector<DemoCall>> sendBurst(const config::HostPort& gateway, const Burst& burst);

} // namespace warmgate::cli
