#pragma once

#include <deque>

#include "router/gate/gate.h"
#include "router/warmup/stored_prefixes.h"

namespace warmgate::router {

// The pre-warms that one endpoint gets with no call waiting: before it serves, and for pins. They
// go one at a time, so that each can build on the last.
class WarmupQueue {
public:
  WarmupQueue(const EndpointView& view, Gate& gate, LoadModel& load, const StoredPrefixes& stored)
      : view_(view), gate_(gate), load_(load), stored_(stored) {}

  // The endpoint has come up or changed, and is warmed before it gets calls.
  void begin();
  void clear();
  bool isWarming() const { return warming_until_.has_value(); }
  // Sends the next pre-warm that is still needed, and returns whether it did.
  bool runNext(bool has_permit);
  // Sends one pre-warm at once, outside the queue. The endpoint must have a spare permit.
  WarmerId run(BackgroundPrewarm order);
  // A pre-warm has ended unanswered, and the gate has not yet heard of that.
  void onPrewarmFailed(WarmerId id);
  void checkPinsSoon() { next_pin_check_ = view_.clock.now; }

  std::optional<MonoTime> nextDeadline(bool is_fit) const;
  void onDeadline(bool is_fit);

private:
  void refill(bool hot_too);
  bool needs(const BackgroundPrewarm& order) const;
  bool isIdle() const { return pending_.empty() && !gate_.warmers.has(last_sent_); }
  std::optional<MonoTime> nextPinCheck(bool is_fit) const;

  const EndpointView& view_;
  Gate& gate_;
  LoadModel& load_;
  const StoredPrefixes& stored_;
  std::deque<BackgroundPrewarm> pending_;
  WarmerId last_sent_ = 0;
  std::optional<MonoTime> warming_until_;
  MonoTime warming_since_ = MonoTime::min();
  MonoTime next_pin_check_;
};

} // namespace warmgate::router
