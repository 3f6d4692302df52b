#pragma once

#include <array>
#include <optional>

#include "journal/pricing.h"
#include "journal/reader/parsed_record.h"

// What other caches would have made of the same calls, from their reuse distances. Both take the
// calls' placement and timing as they were.
namespace warmgate::journal {

// The miss ratio curve of an LRU cache, for engines.
class SizingCurve {
public:
  static constexpr std::array kScales{0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0};

  void add(Field reuse, const Usage& usage);
  bool empty() const { return input_ == 0; }
  // With a cache of `kScales[point]` times today's.
  double hitRate(size_t point) const { return hits_[point] / input_; }

private:
  double input_ = 0;
  std::array<double, kScales.size()> hits_{};
};

// The price of the prompts that went to providers, had their caches kept entries for longer.
class LifetimeBills {
public:
  static constexpr std::array kRenewals{1, 2, 4, 8, 16};

  void add(Field reuse, const Usage& usage, CacheTtl ttl, const std::optional<Tariff>& tariff);
  bool empty() const { return actual_ == 0; }
  Micros actual() const { return actual_; }
  // Absent if no call could have asked for that lifetime.
  std::optional<Micros> forAnHour() const {
    return can_ask_for_hour_ ? std::optional(for_an_hour_) : std::nullopt;
  }
  // With each idle prefix renewed up to `kRenewals[point]` times.
  Micros renewed(size_t point) const {
    return renewed_[point] + kRenewals[point] * std::max<Micros>(abandoned_, 0);
  }

private:
  Micros actual_ = 0;
  Micros for_an_hour_ = 0;
  bool can_ask_for_hour_ = false;
  std::array<Micros, kRenewals.size()> renewed_{};
  Micros abandoned_ = 0; // The price of one renewal of all that never came back.
};

} // namespace warmgate::journal
