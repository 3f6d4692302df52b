#include "router/pool/outlier_detector.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

constexpr int kStrongPoints = static_cast<int>(OutlierDetector::Strike::Weight::Strong);
constexpr int kStrikesToEject = 3;
constexpr int kPointsToEject = kStrikesToEject * kStrongPoints;
constexpr Duration kShortestEjection = 5s;
constexpr Duration kLongestEjection = 2min;

} // namespace

void OutlierDetector::onSuccess(MonoTime now) {
  last_success_ = now;
  if (!isEjected()) {
    points_ = 0;
    failed_.clear();
    fault_.reset();
    breaks_answers_ = false;
    bodies_.clear();
    last_ejection_ = {};
  }
}

void OutlierDetector::onFailure(MonoTime now, Hash body, bool is_telling) {
  failing_since_ = failed_.empty() ? now : failing_since_;
  if (failed_.size() < kStrikesToEject && std::ranges::count(failed_, body) == 0) {
    failed_.push_back(body);
  }
  last_failure_ = is_telling ? now : last_failure_;
}

OutlierDetector::Question OutlierDetector::ask() {
  Question question = question_.expired() ? std::make_shared<char>() : question_.lock();
  question_ = question;
  return question;
}

bool OutlierDetector::isSuspect() const {
  return isEjected() || (!question_.expired() && (fault_ || failed_.size() == kStrikesToEject));
}

bool OutlierDetector::strike(const Strike& strike) {
  const bool outdated = strike.sent_at <= ejected_at_ || strike.failed_at < last_success_;
  if (isEjected() || outdated || (strike.body && std::ranges::count(bodies_, *strike.body) > 0)) {
    return false;
  }
  breaks_answers_ = breaks_answers_ || strike.fault == Fault::ErrorAfterOutput;
  if (points_ < kPointsToEject) {
    points_ += static_cast<int>(strike.weight);
    if (strike.body) {
      bodies_.push_back(*strike.body);
    }
  }
  return points_ >= kPointsToEject;
}

void OutlierDetector::eject(MonoTime now, Fault fault) {
  // An unstreamed call cannot show at what point its answer broke.
  fault_ = fault == Fault::Error && breaks_answers_ ? Fault::ErrorAfterOutput : fault;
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
