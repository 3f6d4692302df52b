#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "config/base/units.h"
#include "router/hash.h"

namespace warmgate::router {

// Additive increase, multiplicative decrease (AIMD) of an endpoint's permits: backpressure halves
// them, and each success adds one.
class AimdLimiter {
public:
  // Each decrease starts a new round. Requests of earlier rounds do not change the permits.
  uint64_t round() const { return round_; }
  // `in_flight` includes the refused request.
  void onRateLimited(MonoTime now, uint64_t round, size_t in_flight,
                     std::optional<Duration> retry_after);
  void onSuccess(uint64_t round, size_t max_in_flight);
  // Where clients bring their own credentials, one's limit must not hold back the others.
  void onCaller(MonoTime now, Hash caller);
  void advanceTo(MonoTime now);
  std::optional<MonoTime> nextChange() const;

  bool isNarrowed() const { return permits_.has_value(); }
  bool isNarrowest() const { return permits_ == size_t{1}; }
  bool isPaused() const { return paused_until_.has_value(); }
  Duration pauseLeft(MonoTime now) const { return paused_until_.value_or(now) - now; }
  size_t permits(size_t max_in_flight) const;

private:
  void lift();

  uint64_t round_ = 0;
  std::optional<size_t> permits_;
  std::optional<MonoTime> paused_until_;
  MonoTime lapses_at_;
  std::optional<Hash> last_caller_;
  MonoTime shared_until_ = MonoTime::min();
};

} // namespace warmgate::router
