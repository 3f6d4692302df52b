#include "gateway/tenant/rate_limiter.h"

#include <utility>

#include <fmt/core.h>

namespace warmgate::gateway {
namespace {

using journal::Code;
using Seconds = std::chrono::duration<double>;

// Bursts may be as large as one second's allowance.
double burstOf(double rate) {
  return std::max(rate, 1.0);
}

Duration timeFor(double calls, double rate) {
  return std::chrono::ceil<Duration>(Seconds(calls / rate));
}

} // namespace

Result<RateLimiter::Permit, Refusal> RateLimiter::admit(const config::ClientKey& limits,
                                                        MonoTime now) {
  const std::lock_guard lock(mutex_);
  if (in_flight_ >= limits.max_in_flight.value_or(SIZE_MAX)) {
    return fail(Refusal{Code::RateLimited,
                        fmt::format("the key {} has as many calls in flight as it may: {}",
                                    limits.name, in_flight_)});
  }
  if (const std::optional<double> rate = limits.requests_per_second) {
    refill(*rate, now);
    if (const double missing = spent_ + 1 - burstOf(*rate); missing > 0) {
      return fail(Refusal{Code::RateLimited,
                          fmt::format("the key {} may make {} calls a second", limits.name, *rate),
                          refilled_until_ - now + timeFor(missing, *rate)});
    }
    ++spent_;
  }
  return takePermit();
}

RateLimiter::Permit RateLimiter::chargePrewarm(const config::ClientKey& limits, Permit senders,
                                               MonoTime now) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<double> rate = limits.requests_per_second) {
    refill(*rate, now);
    refilled_until_ += timeFor(1, *rate);
  }
  return senders ? std::move(senders) : takePermit();
}

RateLimiter::Permit RateLimiter::takePermit() {
  ++in_flight_;
  return {this, [usage = shared_from_this()](const void*) {
            const std::lock_guard lock(usage->mutex_);
            --usage->in_flight_;
          }};
}

void RateLimiter::refill(double rate, MonoTime now) {
  if (now > refilled_until_) {
    const Seconds passed = now - std::exchange(refilled_until_, now);
    spent_ = std::max(std::min(spent_, burstOf(rate)) - passed.count() * rate, 0.0);
  }
}

} // namespace warmgate::gateway
