#include "gateway/tenant/limits/rate_limiter.h"

#include <fmt/core.h>

namespace warmgate::gateway {
namespace {

using journal::Code;

double timesOf(Share share) {
  return share.is_cut_off ? static_cast<double>(share.gateways) : 1;
}

} // namespace

// Bursts may be as large as one second's calls, and one minute's tokens.
void RateLimiter::configure(const config::ClientKey& key) {
  max_in_flight_ = key.max_in_flight.value_or(SIZE_MAX);
  requests_per_second_ = key.requests_per_second.value_or(0);
  calls_.setLimit(requests_per_second_,
                  key.requests_per_second ? std::max(requests_per_second_, 1.0) : 0);
  const auto per_minute = static_cast<double>(key.tokens_per_minute.value_or(0));
  tokens_.setLimit(per_minute / 60, per_minute);
}

Result<void, Refusal> RateLimiter::admit(size_t elsewhere, Share share, MonoTime now) {
  if ((share.is_cut_off ? in_flight_ * share.gateways : in_flight_ + elsewhere) >= max_in_flight_) {
    return fail(Refusal{Code::RateLimited,
                        fmt::format("has as many calls in flight as it may: {}", max_in_flight_)});
  }
  if (calls_.isLimited()) {
    if (const Duration wait = calls_.timeUntil(1, now); wait > Duration::zero()) {
      return fail(Refusal{Code::RateLimited,
                          fmt::format("may make {} calls a second", requests_per_second_), wait});
    }
    calls_.take(timesOf(share), now);
    unreported_.calls += share.is_cut_off ? 0 : 1;
  }
  ++in_flight_;
  return {};
}

void RateLimiter::admitPrewarm(bool takes_a_place, MonoTime now) {
  calls_.takeLater(1, now);
  in_flight_ += takes_a_place ? 1 : 0;
}

// A call that is larger than the bucket goes once that is full, or it never could.
Result<void, Refusal> RateLimiter::checkTokens(int64_t tokens, Share share, MonoTime now) {
  const double unheard =
      share.others() * static_cast<double>(std::max<int64_t>(unreported_.tokens, 0));
  const Duration wait = tokens_.isLimited()
                            ? tokens_.timeUntil(static_cast<double>(tokens) + unheard, now)
                            : Duration();
  if (wait > Duration::zero()) {
    return fail(Refusal{Code::RateLimited,
                        fmt::format("may use {} tokens a minute, and this call needs about {}",
                                    static_cast<int64_t>(tokens_.burst()), tokens),
                        wait});
  }
  return {};
}

void RateLimiter::takeTokens(int64_t tokens, Share share, MonoTime now) {
  if (tokens_.isLimited()) {
    tokens_.take(static_cast<double>(tokens) * timesOf(share), now);
    unreported_.tokens += share.is_cut_off ? 0 : tokens;
  }
}

void RateLimiter::hear(Taken taken, MonoTime now) {
  calls_.take(static_cast<double>(taken.calls), now);
  tokens_.take(static_cast<double>(taken.tokens), now);
}

std::optional<RateLimiter::Level> RateLimiter::levelOf(TokenBucket& bucket, MonoTime now) {
  if (!bucket.isLimited()) {
    return std::nullopt;
  }
  return Level{static_cast<int64_t>(bucket.burst()),
               static_cast<int64_t>(std::max(bucket.left(now), 0.0)),
               bucket.timeUntil(bucket.burst(), now)};
}

} // namespace warmgate::gateway
