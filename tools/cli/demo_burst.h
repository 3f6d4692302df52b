#pragma once

#include <string>
#include <vector>

#include "config/address.h"
#include "config/result.h"
#include "config/units.h"

namespace warmgate::cli {

// What the client of one call saw.
struct DemoCall {
  std::string id;
  Duration ttft{};
  Duration held{};
};

// Sends `calls` streamed questions about one system prompt of `shared_bytes`, all at once.
Result<std::vector<DemoCall>> sendBurst(const config::HostPort& gateway, size_t calls,
                                        size_t shared_bytes);

} // namespace warmgate::cli
