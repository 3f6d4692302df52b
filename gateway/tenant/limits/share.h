#pragma once

#include <cstddef>
#include <cstdint>

namespace warmgate::gateway {

// This gateway's place in its cluster. No call waits for the others to hear of it. Instead, what
// they have not heard of counts once for each gateway, as if all had done the same.
struct Share {
  size_t gateways = 1;
  bool is_cut_off = false; // Nothing is being heard.
  // What it goes by. Only a process that has been in touch knows what the others have heard.
  enum class Knowledge : uint8_t { Heard, Journal, None } knowledge = Knowledge::Heard;

  double others() const { return static_cast<double>(gateways - 1); }
};

} // namespace warmgate::gateway
