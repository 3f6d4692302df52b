#pragma once

#include <memory>
#include <mutex>

#include "config/config.h"
#include "gateway/refusal.h"

namespace warmgate::gateway {

// One tenant's calls in flight, and a token bucket for its rate. It outlasts reloads, and any
// thread may use it.
class RateLimiter : public std::enable_shared_from_this<RateLimiter> {
public:
  // A call is in flight for as long as its permit is kept.
  using Permit = std::shared_ptr<const void>;

  Result<Permit, Refusal> admit(const config::ClientKey& limits, MonoTime now);
  // A pre-warm is never refused. It shares its sender's permit, if that is still there, and it
  // delays the tenant's later calls rather than those of its own burst.
  Permit chargePrewarm(const config::ClientKey& limits, Permit senders, MonoTime now);

private:
  Permit takePermit();
  void refill(double rate, MonoTime now);

  std::mutex mutex_;
  size_t in_flight_ = 0;
  double spent_ = 0; // Tokens taken from the bucket.
  MonoTime refilled_until_;
};

} // namespace warmgate::gateway
