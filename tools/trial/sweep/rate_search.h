#pragma once

#include <optional>
#include <vector>

#include "config/base/result.h"

namespace warmgate::trial {

struct RatePlan {
  // If there are any, each is tested, and there is no search.
  std::vector<double> rates;
  double first = 1;
  double most = 100'000;
  // How many times the gap between a pass and a failure is halved.
  size_t refinements = 2;
};

// Picks a sweep's rates. Exponential search finds a rate that passes and one that fails, and
// bisection then narrows the gap.
class RateSearch {
public:
  explicit RateSearch(RatePlan plan);

  // Nothing, once the search is over.
  std::optional<double> next() const;
  // Records the result of the rate that `next` gave.
  void report(bool passed);

private:
  RatePlan plan_;
  size_t tested_ = 0;
  size_t refined_ = 0;
  std::optional<double> highest_pass_;
  std::optional<double> lowest_failure_;
};

} // namespace warmgate::trial
