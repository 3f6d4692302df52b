#pragma once

#include <array>
#include <map>
#include <string>

#include "router/context.h"

namespace warmgate::router {

// What is left of a loose call's `max_wait`.
Duration queueTimeLeft(const Call& call);
// The first fallback that a queued call has yet to be offered to, because of its `after`.
const config::Fallback* nextOverflow(const Call& call);

// The books on waiting calls, held or queued: their reasons, deadlines, and the room left.
class WaitingRoom {
public:
  explicit WaitingRoom(Context& context) : context_(context) {}

  void configure(const config::Config& config);

  bool canQueue(const Call& call) const;
  // `also` would be held with it.
  bool canHold(const Call& call, const Call* also) const;

  // The deadline follows from what is left of the call's `hold_max` or `max_wait`, or from a
  // fallback's `after`.
  void enter(Call& call, journal::Code reason);
  // Gives the time that this wait took. The call keeps its place, since it may wait again.
  Duration leave(Call& call);
  // The call is sent, refused or gone.
  void freePlace(Call& call);

  const std::array<size_t, journal::kWaitCodeCount>& byReason() const { return by_reason_; }

private:
  struct RouteCounts {
    size_t places = 0;
    size_t held = 0;
  };

  RouteCounts countsOf(const Call& call) const;

  Context& context_;
  std::map<std::string, RouteCounts> routes_;
  std::array<size_t, journal::kWaitCodeCount> by_reason_{};
  size_t held_bytes_ = 0;
  size_t max_held_bytes_ = 0;
};

} // namespace warmgate::router
