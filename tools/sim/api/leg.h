#pragma once

#include <string>

#include "config/base/json.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// A request's part in a hand-off.
struct Leg {
  enum class Kind : uint8_t { Whole, Prefill, Decode };

  Kind kind = Kind::Whole;
  std::string key;         // Of its KV at the prefill engine. vLLM's makes one up.
  config::HostPort source; // That engine, for a decode.
};

// It refuses whatever would fail or leak memory at a real engine, even if that one would not say
// so.
Result<Leg> readLeg(const Json& body, const Options& options);
// What vLLM's prefill answers with.
std::string transferParams(std::string_view key, const config::HostPort& own_address);

} // namespace warmgate::sim
