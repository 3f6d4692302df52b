#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "router/call/call.h"
#include "router/stats.h"

namespace warmgate::router {

// What counts towards a call's `max_wait`: all since its arrival but holds and withdrawn attempts.
Duration timeQueued(const Call& call, MonoTime now);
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
  // The queued call that must give up its place, if this one has overfilled its route.
  Call* displacedBy(const Call& call) const;
  // `also` would be held with it.
  bool canHold(const Call& call, const Call* also) const;

  // The deadline follows from what is left of the call's `hold_max` or `max_wait`, or from a
  // fallback's `after`, the `slo` or a retry's backoff.
  void enter(Call& call, journal::Code reason);
  // A paused call takes a place and memory as a held one does.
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
    bool operator()(const Call* call, const Call* other) const { return precedes(*other, *call); }
  };

  // The waits of one pool, and of its earlier versions under the same route name.
  struct PoolWaits {
    size_t places = 0;
    size_t held = 0;
    std::map<Hash, std::set<Call*, LastFirst>> queued; // By tenant.
  };

  void begin(Call& call, stage::Wait& wait, journal::Code reason, Deadline deadline);
  const PoolWaits& waitsOf(const Call& call) const;
  // The queued call that this one may displace: the last, if it has a lower priority, or the same
  // priority and a tenant with far more than its share.
  Call* outranked(const Call& call) const;

  const Clock& clock_;
  TimerQueue& timers_;
  std::map<std::string, PoolWaits> pools_;
  std::array<size_t, journal::kWaitCodeCount> by_reason_{};
  WaitedMicros ends_less_starts_{}; // The sum of waits' end times, less their start times.
  size_t held_bytes_ = 0;
  size_t max_held_bytes_ = 0;
};

} // namespace warmgate::router
