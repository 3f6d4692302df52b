#pragma once

#include "gateway/tenant/rate_limiter.h"
#include "router/events.h"

namespace warmgate::gateway {

// Who a call belongs to: the holder of one of the config's keys, or anybody if there are none.
struct Tenant {
  config::ClientKey settings;
  std::shared_ptr<RateLimiter> limiter; // Null if it is anonymous.

  static const Tenant& anonymous() {
    static const Tenant kAnybody;
    return kAnybody;
  }

  bool hasKey() const { return limiter != nullptr; }
  const std::string& name() const { return settings.name; }
  bool allows(std::string_view model) const { return settings.allows(model); }
  router::QosClass qos(const router::Hasher& hasher) const {
    return {hasKey() ? hasher.of(name()) : router::Hash(), settings.priority, settings.max_wait};
  }
  Result<RateLimiter::Permit, Refusal> admit(MonoTime now) const {
    return hasKey() ? limiter->admit(settings, now) : nullptr;
  }
};

} // namespace warmgate::gateway
