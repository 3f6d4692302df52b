#include "router/pool/latency_model.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {
namespace {

constexpr double kMaxSamples = 64;
constexpr std::chrono::duration<double> kSampleHalfLife = std::chrono::seconds(30);
constexpr Duration kStaleAfter = std::chrono::seconds(5);
constexpr double kRecoveryFactor = 4;

} // namespace

bool LinearFit::isStale(MonoTime now) const {
  return now - last_added_ > kStaleAfter;
}

double LinearFit::weight(MonoTime now) const {
  return weight_ > 0 ? weight_ * std::exp2((last_added_ - now) / kSampleHalfLife) : 0;
}

void LinearFit::add(double x, double y, MonoTime now) {
  const bool has_recovered = isStale(now) && kRecoveryFactor * y < intercept() + slope() * x;
  weight_ = has_recovered ? 1 : std::min(weight(now) + 1, kMaxSamples);
  last_added_ = now;
  x_ += (x - x_) / weight_;
  y_ += (y - y_) / weight_;
  xx_ += (x * x - xx_) / weight_;
  xy_ += (x * y - xy_) / weight_;
}

double LinearFit::slope() const {
  const double covariance = std::max(xy_ - x_ * y_, 0.0);
  const double variance = std::max(xx_ - x_ * x_, 0.0);
  return (covariance + ridge_ * x_ * y_) / std::max(variance + ridge_ * x_ * x_, 1e-9);
}

double LinearFit::intercept() const {
  return std::max(y_ - slope() * x_, 0.0);
}

} // namespace warmgate::router
