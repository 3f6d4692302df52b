#pragma once

#include <algorithm>
#include <utility>

#include "config/base/units.h"

namespace warmgate::gateway {

// A token bucket that can go into debt, so that what was underestimated is paid for later.
class TokenBucket {
public:
  // A rate of 0 is no limit. A new limit forgives the debt that the old one allowed.
  void setLimit(double per_second, double burst) {
    if (std::exchange(per_second_, per_second) != per_second) {
      spent_ = std::min(spent_, burst);
    }
    burst_ = burst;
  }
  bool isLimited() const { return per_second_ > 0; }
  double burst() const { return burst_; }

  // Below zero while it is in debt.
  double left(MonoTime now) {
    if (now > refilled_until_) {
      const Duration passed = now - std::exchange(refilled_until_, now);
      spent_ = std::max(spent_ - toSeconds(passed) * per_second_, 0.0);
    }
    return burst_ - spent_;
  }
  // A negative amount is a refund.
  void take(double amount, MonoTime now) {
    if (isLimited()) {
      spent_ = std::max(burst_ - left(now) + amount, 0.0);
    }
  }
  // Takes from the coming refill, and leaves what is there.
  void takeLater(double amount, MonoTime now) {
    if (isLimited()) {
      left(now);
      refilled_until_ += timeFor(amount);
    }
  }
  // How long until it has so much, or is full.
  Duration timeUntil(double amount, MonoTime now) {
    const double missing = std::min(amount, burst_) - left(now);
    return missing > 0 ? refilled_until_ - now + timeFor(missing) : Duration();
  }

private:
  Duration timeFor(double amount) const {
    constexpr double kLongestSeconds = 1e9;
    return std::chrono::ceil<Duration>(
        std::chrono::duration<double>(std::min(amount / per_second_, kLongestSeconds)));
  }

  double per_second_ = 0;
  double burst_ = 0;
  double spent_ = 0;
  MonoTime refilled_until_;
};

} // namespace warmgate::gateway
