#pragma once

#include <optional>

#include "config/access.h"
#include "gateway/refusal.h"
#include "gateway/tenant/limits/share.h"
#include "gateway/tenant/limits/token_bucket.h"

namespace warmgate::gateway {

// One key's calls in flight, and its rates of calls and of tokens. In a cluster each gateway keeps
// a whole copy of the buckets, and takes from it what the others report.
class RateLimiter {
public:
  // Taken from the buckets since the last report.
  struct Taken {
    int64_t calls = 0;
    int64_t tokens = 0;
  };

  // As the `x-ratelimit` headers put it.
  struct Level {
    int64_t limit = 0;
    int64_t remaining = 0;
    Duration until_full{};
  };

  void configure(const config::ClientKey& key);

  // The errors' messages follow the key's name.
  Result<void, Refusal> admit(size_t elsewhere, Share share, MonoTime now);
  // A pre-warm is never refused. It delays the key's later calls, and not those of its own burst.
  void admitPrewarm(bool takes_a_place, MonoTime now);
  void onLeft() { --in_flight_; }
  Result<void, Refusal> checkTokens(int64_t tokens, Share share, MonoTime now);
  void takeTokens(int64_t tokens, Share share, MonoTime now);

  Taken report() { return std::exchange(unreported_, {}); }
  void hear(Taken taken, MonoTime now);

  size_t inFlight() const { return in_flight_; }
  std::optional<Level> callsLevel(MonoTime now) { return levelOf(calls_, now); }
  std::optional<Level> tokensLevel(MonoTime now) { return levelOf(tokens_, now); }

private:
  static std::optional<Level> levelOf(TokenBucket& bucket, MonoTime now);

  size_t max_in_flight_ = SIZE_MAX;
  double requests_per_second_ = 0;
  size_t in_flight_ = 0;
  TokenBucket calls_;
  TokenBucket tokens_;
  Taken unreported_;
};

} // namespace warmgate::gateway
