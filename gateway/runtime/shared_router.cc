#include "gateway/runtime/shared_router.h"

#include "gateway/net/clock.h"

namespace warmgate::gateway {

SharedRouter::SharedRouter(net::EventLoop& timer_loop, OnEffect on_effect)
    : timer_loop_(timer_loop), on_effect_(std::move(on_effect)),
      timer_(timer_loop, [this](short) { setTimer(); }) {}

SharedRouter::Turn::Turn(SharedRouter& shared) : shared_(shared) {
  shared_.mutex_.lock();
  locked_at_ = std::chrono::steady_clock::now();
  shared_.router_.advanceTo(std::chrono::time_point_cast<Duration>(locked_at_));
}

SharedRouter::Turn::~Turn() {
  const std::vector<router::Effect> effects = shared_.router_.takeEffects();
  // A timer that fires too early does no harm, so it is only ever brought forward.
  const std::optional<MonoTime> due = shared_.router_.nextDeadline();
  const bool timer_is_late = due && (!shared_.timer_due_ || *due < *shared_.timer_due_);
  if (timer_is_late) {
    shared_.timer_due_ = due;
  }
  // Another thread could otherwise journal an endpoint's next state before this one.
  const auto is_state = [](const router::Effect& effect) {
    return std::holds_alternative<router::effect::ReportState>(effect);
  };
  for (const router::Effect& effect : effects) {
    if (is_state(effect)) {
      shared_.on_effect_(effect);
    }
  }
  shared_.time_locked_ += std::chrono::steady_clock::now() - locked_at_;
  shared_.mutex_.unlock();

  if (timer_is_late) {
    shared_.timer_loop_.post([&shared = shared_] { shared.setTimer(); });
  }
  for (const router::Effect& effect : effects) {
    if (!is_state(effect)) {
      shared_.on_effect_(effect);
    }
  }
}

std::chrono::nanoseconds SharedRouter::timeLocked() {
  const std::lock_guard lock(mutex_);
  return time_locked_;
}

void SharedRouter::setTimer() {
  const Turn turn(*this);
  timer_due_ = router_.nextDeadline();
  if (timer_due_) {
    timer_.runAfter(*timer_due_ - net::now());
  }
}

} // namespace warmgate::gateway
