#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>

#include "gateway/net/event_loop.h"
#include "router/router.h"

namespace warmgate::gateway {

// The router behind its one lock, with a clock and a timer. `router->event(...)` locks, tells it
// the time, runs the event, unlocks, and hands out the effects.
class SharedRouter {
public:
  using OnEffect = std::function<void(const router::Effect&)>;

  class Access {
  public:
    explicit Access(SharedRouter& shared);
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

    router::Router* operator->() const { return &shared_.router_; }

  private:
    SharedRouter& shared_;
    std::chrono::steady_clock::time_point locked_at_;
  };

  // Deadlines are kept on `timer_loop`. `on_effect` runs on whichever thread caused the effect.
  SharedRouter(const config::Config& config, net::EventLoop& timer_loop, OnEffect on_effect);

  Access operator->() { return Access(*this); }
  std::chrono::nanoseconds timeLocked();

private:
  void setTimer();

  net::EventLoop& timer_loop_;
  OnEffect on_effect_;
  net::Event timer_;
  std::mutex mutex_;
  router::Router router_;
  std::optional<MonoTime> timer_due_;
  std::chrono::nanoseconds time_locked_{};
};

} // namespace warmgate::gateway
