#pragma once

#include <thread>

#include "gateway/net/event_loop.h"

namespace warmgate::net {

// A loop that turns on a thread of its own. Destroying it first runs what has been posted.
class LoopThread {
public:
  LoopThread() = default;
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() { loop_.stop(); }

  EventLoop& loop() { return loop_; }
  // Returns once it has run what has been posted, and ended.
  void join() {
    loop_.stop();
    thread_ = {};
  }

private:
  EventLoop loop_;
  std::jthread thread_{[this] { loop_.run(); }};
};

} // namespace warmgate::net
