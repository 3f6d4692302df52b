#pragma once

#include <memory>
#include <utility>

#include "gateway/net/event_loop.h"

namespace warmgate::net {

// Has a helper's loop do work that would hold up this one, one piece at a time. Destroying it
// cancels the callback, but work that has begun runs to its end, so it must own what it uses.
class Offload {
public:
  Offload(EventLoop& home, EventLoop& helper) : home_(home), helper_(helper) {}

  // `then` gets the work's result on the home loop. Light work is done here, at once.
  template <typename Work, typename Then>
  // NOLINTNEXTLINE(misc-no-recursion): `then` may go on to the next piece
  void run(bool is_heavy, Work work, Then then) {
    if (!is_heavy) {
      then(work());
      return;
    }
    wanted_ = std::make_shared<bool>();
    helper_.post([this, &home = home_, wanted = std::weak_ptr(wanted_), work = std::move(work),
                  then = std::move(then)] {
      if (wanted.expired()) {
        return;
      }
      home.post([this, wanted, then, result = work()]() mutable {
        if (!wanted.expired()) {
          cancel();
          then(std::move(result));
        }
      });
    });
  }
  bool isRunning() const { return wanted_ != nullptr; }
  void cancel() { wanted_.reset(); }

private:
  EventLoop& home_;
  EventLoop& helper_;
  std::shared_ptr<bool> wanted_;
};

} // namespace warmgate::net
