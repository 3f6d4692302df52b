#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "router/call/call.h"
#include "router/stats.h"

namespace warmgate::router {

inline Duration queueTimeLeft(const Call& call, MonoTime now) {
  return call.maxWait() - timeQueued(call, now);
}
// Absent if its route has no `slo`, or the call has no first token to time.
std::optional<Duration> sloTimeLeft(const Call& call, MonoTime now);
// The first fallback that a queued call has yet to be offered to, because of its `after`.
const Pool::Fallback* nextOverflow(const Call& call);

// All waiting calls, held or queued: their reasons, their deadlines, and the places left.
class WaitRegistry {
public:
  WaitRegistry(const Clock& clock, TimerQueue& timers) : clock_(clock), timers_(timers) {}

  void configure(const config::Config& config);

  // There is a free place, or one that it can take from another.
  bool canQueue(const Call& call) const;
  // The queued or held call that must give up its place, if this one has overfilled its route.
  Call* displacedBy(const Call& call) const;
  // It could queue, and there is a free place for `also`, which would be held with it.
  bool canHold(const Call& call, const Call* also) const;
  // Paused calls cannot be displaced, so they may have only half of the places and of the memory.
  bool canPause(const Call& call) const;

  // The deadline follows from what is left of the call's `hold_max` or `max_wait`, or from a
  // fallback's `after`, the `slo` or a retry's backoff.
  void enter(Call& call, journal::Code reason);
  void pause(Call& call, Duration at_most);
  // Leaves it unassigned, and returns the time that this wait took. The call keeps its place, since
  // it may wait again.
  Duration leave(Call& call);
  // The call is sent, refused or gone.
  void freePlace(Call& call);

  const std::array<size_t, journal::kWaitCodeCount>& byReason() const { return by_reason_; }
  WaitedMicros waited() const;

private:
  struct LastFirst {
    using is_transparent = void; // NOLINT(readability-identifier-naming)

    bool operator()(const Call* call, const Call* other) const { return precedes(*other, *call); }
  };

  // The waits of one pool, and of its earlier versions under the same route name.
  struct PoolWaits {
    size_t places = 0;
    size_t bytes = 0; // Of the bodies that have those places.
    size_t paused = 0;
    std::map<Hash, std::set<Call*, LastFirst>> queued; // Or held. By tenant.
  };

  void begin(Call& call, stage::Wait& wait, journal::Code reason, Deadline deadline);
  const PoolWaits& waitsOf(const Call& call) const;
  // Whether the call's route is within its share with so many more places and bytes.
  bool fits(const Call& call, size_t places, size_t bytes) const;
  // The waiting call that this one may displace: the last, if it has a lower priority, or the same
  // priority and a tenant with far more than its share.
  Call* outranked(const Call& call) const;

  const Clock& clock_;
  TimerQueue& timers_;
  std::map<std::string, PoolWaits> pools_;
  std::array<size_t, journal::kWaitCodeCount> by_reason_{};
  WaitedMicros ends_less_starts_{}; // The sum of waits' end times, less their start times.
  size_t bytes_ = 0;
  size_t paused_bytes_ = 0;
  size_t max_bytes_ = 0;
  bool has_several_routes_ = false;
};

} // namespace warmgate::router
