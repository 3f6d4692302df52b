#pragma once

#include <array>
#include <map>

#include "config/base/units.h"

namespace warmgate::router {

// How the sessions that last ran at one endpoint have come back for their next turns.
class TurnHistory {
public:
  // `gap` is the time since the session's last turn.
  void addGap(Duration gap);
  // Within this time, so many in a hundred have come back lately. Zero without a sample.
  Duration gapOf(size_t percent) const;

  // A turn has found these bytes evicted. They fade with the time constant `memory`.
  void addLoss(size_t bytes, MonoTime now, Duration memory);
  double lostBytes(MonoTime now, Duration memory) const;

  void addWarmTurn(int priority, MonoTime now) { last_warm_turns_[priority] = now; }
  bool hasServedBelow(int priority, MonoTime since) const;

  // Returns whether most long calls have been turns lately, so that a first prompt will have one.
  bool noteCall(bool is_turn) {
    constexpr double kWeight = 0.1;
    turn_share_ += kWeight * ((is_turn ? 1 : 0) - turn_share_);
    return turn_share_ > 0.5;
  }

  MonoTime kept_at = MonoTime::min(); // When the body of a turn was last kept for a warm drain.
  // A session that has been let in has the engine's prefill until about then.
  MonoTime reloading_until;
  // A session that has been turned out still counts in the working set until then.
  MonoTime shedding_until;

private:
  std::array<Duration, 32> gaps_{}; // A ring.
  size_t turns_ = 0;
  double turn_share_ = 0;
  double lost_bytes_ = 0;
  MonoTime lost_at_;
  std::map<int, MonoTime> last_warm_turns_; // By priority.
};

} // namespace warmgate::router
