#include "router/pool/outlier_detector.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

constexpr int kStrongPoints = static_cast<int>(OutlierDetector::Strike::Weight::Strong);
constexpr int kPointsToEject = 3 * kStrongPoints;
constexpr Duration kShortestEjection = 5s;
constexpr Duration kLongestEjection = 2min;

} // namespace

void OutlierDetector::onSuccess(MonoTime now) {
  last_success_ = now;
  if (!isEjected()) {
    points_ = 0;
    bodies_.clear();
    last_ejection_ = {};
  }
}

bool OutlierDetector::strike(const Strike& strike) {
  const bool outdated = strike.sent_at <= ejected_at_ || strike.failed_at < last_success_;
  if (isEjected() || outdated || (strike.body && std::ranges::count(bodies_, *strike.body) > 0)) {
    return false;
  }
  if (points_ < kPointsToEject) {
    points_ += static_cast<int>(strike.weight);
    if (strike.body) {
      bodies_.push_back(*strike.body);
    }
  }
  return points_ >= kPointsToEject;
}

void OutlierDetector::eject(MonoTime now) {
  ejected_at_ = now;
  last_ejection_ = std::clamp(2 * last_ejection_, kShortestEjection, kLongestEjection);
  returns_at_ = now + last_ejection_;
}

void OutlierDetector::readmit() {
  returns_at_.reset();
  points_ = kPointsToEject - kStrongPoints;
  bodies_.clear();
}

} // namespace warmgate::router
