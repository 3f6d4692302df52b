#pragma once

#include <mutex>

#include "gateway/net/event_loop.h"
#include "router/router.h"

namespace warmgate::gateway {

// The router behind its one lock, with a clock and a timer.
class SharedRouter {
public:
  using OnEffect = std::function<void(const router::Effect&)>;

  // Deadlines are kept on `timer_loop`. `on_effect` runs on whichever thread caused the effect,
  // and for `ReportState` under the lock.
  SharedRouter(net::EventLoop& timer_loop, OnEffect on_effect);

  // Locks, tells the router the time, runs `event`, unlocks, and hands out the effects. `event` is
  // a method of the router, with its arguments, so that nothing else runs under the lock.
  template <typename Method, typename... Arguments>
  auto with(Method event, Arguments&&... arguments) {
    const Turn turn(*this);
    return (router_.*event)(std::forward<Arguments>(arguments)...);
  }
  std::chrono::nanoseconds timeLocked();

private:
  class Turn {
  public:
    explicit Turn(SharedRouter& shared);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

  private:
    SharedRouter& shared_;
    std::chrono::steady_clock::time_point locked_at_;
  };

  void setTimer();

  net::EventLoop& timer_loop_;
  OnEffect on_effect_;
  net::Event timer_;
  std::mutex mutex_;
  router::Router router_;
  std::optional<MonoTime> timer_due_;
  std::chrono::nanoseconds time_locked_{};
};

using router::Router;

} // namespace warmgate::gateway
