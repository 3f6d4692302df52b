#include "router/pool/aimd_limiter.h"

#include <algorithm>
#include <utility>

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMaxPause = 10min;
// Rate limits are counted by the minute, so an older 429 says nothing.
constexpr Duration kNarrowedFor = 1min;
constexpr Duration kSharedFor = 10min;

} // namespace

void AimdLimiter::onRateLimited(MonoTime now, uint64_t round, size_t in_flight,
                                std::optional<Duration> retry_after) {
  if (now < shared_until_) {
    return;
  }
  if (round == round_ || !permits_) {
    ++round_;
    permits_ = std::max<size_t>(std::min(in_flight, permits_.value_or(in_flight)) / 2, 1);
  }
  if (retry_after > Duration::zero()) {
    paused_until_ = std::max(paused_until_.value_or(now), now + std::min(*retry_after, kMaxPause));
  }
  lapses_at_ = paused_until_.value_or(now) + kNarrowedFor;
}

void AimdLimiter::onSuccess(uint64_t round, size_t max_in_flight) {
  if (permits_ && !paused_until_ && round == round_ && ++*permits_ >= max_in_flight) {
    lift();
  }
}

void AimdLimiter::onCaller(MonoTime now, Hash caller) {
  if (std::exchange(last_caller_, caller).value_or(caller) != caller) {
    shared_until_ = now + kSharedFor;
    lift();
  }
}

void AimdLimiter::advanceTo(MonoTime now) {
  if (paused_until_ && *paused_until_ <= now) {
    paused_until_.reset();
  }
  if (lapses_at_ <= now) {
    lift();
  }
}

std::optional<MonoTime> AimdLimiter::nextChange() const {
  return permits_ ? std::optional(paused_until_.value_or(lapses_at_)) : std::nullopt;
}

size_t AimdLimiter::permits(size_t max_in_flight) const {
  return paused_until_ ? 0 : std::min(permits_.value_or(max_in_flight), max_in_flight);
}

void AimdLimiter::lift() {
  permits_.reset();
  paused_until_.reset();
}

} // namespace warmgate::router
