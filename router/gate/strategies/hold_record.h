#pragma once

#include "config/base/units.h"
#include "router/ids.h"

namespace warmgate::router {

// Whether holding calls pays at one endpoint, going by what became of sharers there. It does not if
// the engine shares a prefix in prefill by itself, or if released calls compute it again anyway.
class HoldRecord {
public:
  explicit HoldRecord(bool shares_by_itself) : shares_by_itself_(shares_by_itself) {}

  bool pays(MonoTime now) const { return !shares_by_itself_ && now >= try_again_at_; }

  // Held sharers cannot show whether the engine shares by itself, so a trial lets one go unheld.
  bool isTrialDue() const { return bursts_since_trial_ >= bursts_between_trials_; }
  void onTrial();

  // A sharer that went out while another call was computing its prefix.
  void onUnheld(bool hit);
  // A sharer that waited for this warmer.
  void onHeld(WarmerId warmer, bool hit, MonoTime now);

private:
  bool shares_by_itself_;
  int surprises_ = 0;       // Consecutive unheld sharers that contradicted it.
  int useless_warmers_ = 0; // In a row.
  int bursts_since_trial_ = 0;
  int bursts_between_trials_ = 3;
  WarmerId last_counted_ = 0;
  WarmerId last_judged_ = 0;
  Duration pause_{};
  MonoTime try_again_at_ = MonoTime::min();
};

} // namespace warmgate::router
