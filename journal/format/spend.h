#pragma once

#include <array>
#include <cstdint>

#include "config/access.h"

// What keys spend, by the calendar in UTC. Days count from the epoch.
namespace warmgate::journal {

using config::Per;
inline constexpr std::array kPers{Per::Day, Per::Week, Per::Month};

// Sums saturate, since an endpoint or a damaged journal may give any number.
struct Amount {
  int64_t tokens = 0;
  int64_t usd_nanos = 0;

  Amount& operator+=(const Amount& more);
  Amount operator+(const Amount& more) const { return Amount(*this) += more; }
  Amount operator-(const Amount& less) const {
    return *this + Amount{-less.tokens, -less.usd_nanos};
  }
  int64_t in(const config::Budget& budget) const {
    return budget.is_in_dollars ? usd_nanos : tokens;
  }
  bool operator==(const Amount&) const = default;
};

// One posting to a key's spend: an estimate as work begins, or its correction as the work ends.
struct Charge {
  int32_t day = 0;
  Amount amount;
};

constexpr int64_t kDayUs = Duration(std::chrono::days(1)).count();
constexpr int32_t kLastDay = 2'900'000; // Before the year 10000.

inline int32_t dayOf(int64_t epoch_us) {
  return static_cast<int32_t>(epoch_us / kDayUs);
}

// The first day of the window that has this day, and that of the next window.
int32_t firstDayOf(Per per, int32_t day);
int32_t endOf(Per per, int32_t day);

// One key's totals. It keeps two windows of each length, so that neither a call that outlasts its
// window nor a step of the clock loses the present one.
class Spend {
public:
  struct Window {
    Per per = Per::Day;
    int32_t first_day = 0;
    Amount amount;
  };

  void add(const Charge& charge);
  void add(const Window& window);
  void add(const Spend& more);
  Amount in(Per per, int32_t day) const;

  // Visits the windows that have something, and have not ended by this day.
  void forEachOpen(int32_t day, const auto& visit) const {
    for (const Window& window : windows_) {
      if (window.amount != Amount() && endOf(window.per, window.first_day) > day) {
        visit(window);
      }
    }
  }
  bool hasOpen(int32_t day) const;

private:
  std::array<Window, 2 * kPers.size()> windows_;
};

} // namespace warmgate::journal
