#include "router/engines/hold_record.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr int kEnoughInARow = 3;
constexpr Duration kShortestPause = std::chrono::minutes(1);
constexpr Duration kLongestPause = std::chrono::minutes(30);

} // namespace

void HoldRecord::onUnheld(bool hit) {
  surprises_ = hit == shares_by_itself_ ? 0 : surprises_ + 1;
  if (surprises_ >= kEnoughInARow) {
    shares_by_itself_ = hit;
    surprises_ = 0;
  }
}

void HoldRecord::onHeld(WarmerId warmer, bool hit, MonoTime now) {
  if (hit) {
    useless_warmers_ = 0;
    last_judged_ = warmer; // Its other waiters' misses prove nothing now.
    pause_ = {};
    try_again_at_ = MonoTime::min();
  } else if (warmer > last_judged_) {
    last_judged_ = warmer;
    if (++useless_warmers_ >= kEnoughInARow) {
      pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
      try_again_at_ = now + pause_;
    }
  }
}

} // namespace warmgate::router
