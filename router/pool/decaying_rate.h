#pragma once

#include <cmath>

#include "config/base/units.h"

namespace warmgate::router {

// An exponentially weighted rate, for each microsecond.
class DecayingRate {
public:
  explicit DecayingRate(Duration memory) : micros_(static_cast<double>(memory.count())) {}

  double at(MonoTime now) const {
    return rate_ > 0 ? rate_ * std::exp(-static_cast<double>((now - added_at_).count()) / micros_)
                     : 0;
  }
  void add(double amount, MonoTime now) {
    rate_ = at(now) + amount / micros_;
    added_at_ = now;
  }

private:
  double micros_;
  double rate_ = 0;
  MonoTime added_at_;
};

} // namespace warmgate::router
