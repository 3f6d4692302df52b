#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include "config/base/result.h"

namespace warmgate {

using Duration = std::chrono::microseconds;
using MonoTime = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline MonoTime monoNow() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kGiB = 1024 * kMiB;

// Reads "300ms", "1.5s", "10m", "2h" or "90d".
Result<Duration> parseDuration(std::string_view text);
// Reads "4096", "64KiB", "64MB" or "2GiB".
Result<size_t> parseSize(std::string_view text);

// For people: "850 us", "12.3 ms", "1.20 s", "10 min".
std::string describeDuration(Duration duration);
// For people: "512 B", "64 MiB".
std::string describeSize(size_t bytes);

inline double toSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

} // namespace warmgate
