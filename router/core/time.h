#pragma once

#include <optional>
#include <set>

#include "config/base/units.h"
#include "router/ids.h"

namespace warmgate::router {

// The time of the event that the router is handling.
struct Clock {
  MonoTime now;

  bool hasReached(std::optional<MonoTime> time) const { return time && *time <= now; }
};

// An absent time means never.
inline std::optional<MonoTime> earlier(std::optional<MonoTime> one, std::optional<MonoTime> other) {
  return one && (!other || *one < *other) ? one : other;
}

struct Deadline {
  // At a tie, a warmer's answer beats the time-out of a call that waits for it.
  enum class Of : uint8_t { Warmer, Endpoint, Call, Queues, Pause, Sessions, Watchdog, Roles };

  MonoTime at;
  Of of = Of::Call;
  uint64_t id = 0; // Of the warmer or the call.
  EndpointId endpoint = 0;

  auto operator<=>(const Deadline&) const = default;
};

class TimerQueue {
public:
  // Keeps a deadline in the queue for as long as it lives.
  class Timer {
  public:
    Timer(TimerQueue& queue, Deadline deadline)
        : queue_(queue), position_(queue.deadlines_.insert(deadline).first) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { queue_.deadlines_.erase(position_); }

    MonoTime at() const { return position_->at; }

  private:
    TimerQueue& queue_;
    std::set<Deadline>::iterator position_;
  };

  std::optional<Deadline> first() const {
    return deadlines_.empty() ? std::nullopt : std::optional(*deadlines_.begin());
  }

private:
  std::set<Deadline> deadlines_;
};

using Timer = std::optional<TimerQueue::Timer>;

} // namespace warmgate::router
