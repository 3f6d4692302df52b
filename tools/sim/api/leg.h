#pragma once

#include <string>

#include "config/base/json.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// A request's part in a hand-off.
struct Leg {
  enum class Kind : uint8_t { Whole, Prefill, Decode };

  Kind kind = Kind::Whole;
  std::string key;         // Names its KV at the prefill engine. vLLM generates one.
  config::HostPort source; // The prefill engine, for a decode.
};

// Refuses any request that would fail or leak memory at a real engine, even silently.
Result<Leg> readLeg(const Json& body, const Options& options);
// What vLLM's prefill answers with.
std::string transferParams(std::string_view key, const config::HostPort& own_address);

} // namespace warmgate::sim
