#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace warmgate::trial {

// SplitMix64. The standard's distributions would give other numbers with another library.
class Random {
public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    state_ += 0x9e3779b97f4a7c15;
    uint64_t mixed = (state_ ^ (state_ >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  // Both ends are possible.
  size_t between(size_t least, size_t most) { return least + next() % (most - least + 1); }
  // At least 0, and less than 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  // With a mean of 1.
  double exponential() { return -std::log1p(-fraction()); }

private:
  uint64_t state_;
};

} // namespace warmgate::trial
