#include "router/gate/strategies/hold_record.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr int kEnoughInARow = 3;
constexpr int kTrialBackoff = 8;
constexpr int kMostBurstsBetweenTrials = 256;
constexpr Duration kShortestPause = std::chrono::minutes(1);
constexpr Duration kLongestPause = std::chrono::minutes(30);

} // namespace

// Exponential backoff, which a trial that finds its prefix cached undoes.
void HoldRecord::onTrial() {
  bursts_since_trial_ = 0;
  bursts_between_trials_ =
      std::min(kTrialBackoff * bursts_between_trials_, kMostBurstsBetweenTrials);
}

void HoldRecord::onUnheld(bool hit) {
  bursts_between_trials_ = hit && !shares_by_itself_ ? 1 : bursts_between_trials_;
  surprises_ = hit == shares_by_itself_ ? 0 : surprises_ + 1;
  if (surprises_ >= kEnoughInARow) {
    shares_by_itself_ = hit;
    surprises_ = 0;
  }
}

void HoldRecord::onHeld(WarmerId warmer, bool hit, MonoTime now) {
  if (warmer > last_counted_) {
    last_counted_ = warmer;
    bursts_since_trial_ = std::min(bursts_since_trial_ + 1, kMostBurstsBetweenTrials);
  }
  if (hit) {
    useless_warmers_ = 0;
    last_judged_ = warmer; // After one hit, misses by its other waiters are ignored.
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
