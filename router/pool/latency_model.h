#pragma once

#include <optional>

#include "config/base/units.h"

namespace warmgate::router {

// A least-squares line through recent samples. Where they leave its slope undetermined, a ridge
// term pulls it towards a line through the origin.
class LinearFit {
public:
  explicit LinearFit(double ridge) : ridge_(ridge) {}

  void add(double x, double y, MonoTime now);

  // The effective number of samples. They decay, so that an endpoint which once looked slow, and
  // has had no calls since, is tried again.
  double weight(MonoTime now) const;
  // No sample has come for a while, so it may describe trouble that is over.
  bool isStale(MonoTime now) const;
  // These two need a sample.
  double slope() const;
  double intercept() const;

private:
  double ridge_;
  double weight_ = 0;
  double x_ = 0; // These four are means.
  double y_ = 0;
  double xx_ = 0;
  double xy_ = 0;
  MonoTime last_added_;
};

// How fast an endpoint works, as its calls have found it. Times are in microseconds.
struct LatencyModel {
  LinearFit first_token{0.05}; // Against the bytes to compute: its own and those ahead.
  LinearFit next_token{0.005}; // Against the number of running calls.
  std::optional<double> call;  // How long a call keeps its permit, as a moving average.
};

} // namespace warmgate::router
