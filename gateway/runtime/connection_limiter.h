#pragma once

#include <atomic>
#include <optional>

#include "config/config.h"
#include "gateway/http/server/server.h"

namespace warmgate::gateway {

// Bounds the connections of one port. A few beyond the bound are accepted briefly, to be told why
// they are refused. The limiter must outlive every connection.
class ConnectionLimiter {
public:
  struct Capacity {
    size_t served = 0;
    size_t refused = 0;
    std::string_view bound_by; // Names the limit in error messages. A literal.
  };

  // What the limits and this process's file descriptors allow each port.
  static Capacity forApplications(const config::Limits& limits);
  static Capacity forAdmin();

  // Absent if too many connections are being refused already.
  std::optional<http::Admission> admit(const Capacity& capacity, const config::Limits& limits);
  size_t served() const { return served_; }
  uint64_t turnedAway() const { return turned_away_; }

private:
  std::atomic<size_t> served_{0};
  std::atomic<size_t> being_refused_{0};
  std::atomic<uint64_t> turned_away_{0};
};

} // namespace warmgate::gateway
