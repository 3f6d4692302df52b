#include "tools/trial/sweep/rate_search.h"

#include <algorithm>

namespace warmgate::trial {

// Each halving doubles a point's time, and a limit that no rate can meet must not take all day.
constexpr size_t kMostHalvings = 2;

RateSearch::RateSearch(RatePlan plan) : plan_(std::move(plan)) {
  std::ranges::sort(plan_.rates);
}

std::optional<double> RateSearch::next() const {
  const auto when = [](bool goes_on, double rate) {
    return goes_on ? std::optional(rate) : std::nullopt;
  };
  if (!plan_.rates.empty()) {
    return tested_ < plan_.rates.size() ? std::optional(plan_.rates[tested_]) : std::nullopt;
  }
  if (highest_pass_ && lowest_failure_) {
    return when(refined_ < plan_.refinements, (*highest_pass_ + *lowest_failure_) / 2);
  }
  if (highest_pass_) {
    return when(*highest_pass_ < plan_.most, std::min(*highest_pass_ * 2, plan_.most));
  }
  return lowest_failure_ ? when(tested_ <= kMostHalvings, *lowest_failure_ / 2)
                         : std::min(plan_.first, plan_.most);
}

void RateSearch::report(bool passed) {
  const std::optional<double> rate = next();
  refined_ += highest_pass_ && lowest_failure_ ? 1 : 0;
  ++tested_;
  (passed ? highest_pass_ : lowest_failure_) = rate;
}

} // namespace warmgate::trial
