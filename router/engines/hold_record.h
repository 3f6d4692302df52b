#pragma once

#include "router/orders.h"

namespace warmgate::router {

// Whether holding calls pays at one endpoint, going by what became of sharers there. It does not if
// the engine shares a prefix in prefill by itself, or if released calls compute it again anyway.
class HoldRecord {
public:
  explicit HoldRecord(bool shares_by_itself) : shares_by_itself_(shares_by_itself) {}

  bool pays(MonoTime now) const { return !shares_by_itself_ && now >= try_again_at_; }

  // A sharer that went out while another call was computing its prefix.
  void onUnheld(bool hit);
  // A sharer that waited for this warmer.
  void onHeld(WarmerId warmer, bool hit, MonoTime now);

private:
  bool shares_by_itself_;
  int surprises_ = 0;       // Unheld sharers in a row that said otherwise.
  int useless_warmers_ = 0; // In a row.
  WarmerId last_judged_ = 0;
  Duration pause_{};
  MonoTime try_again_at_ = MonoTime::min();
};

} // namespace warmgate::router
