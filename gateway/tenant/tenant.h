#pragma once

#include "gateway/tenant/limits/account.h"
#include "router/events.h"

namespace warmgate::gateway {

// Who a call belongs to: the holder of one of the config's keys, or anybody if there are none.
struct Tenant {
  const config::ClientKey& settings;
  std::shared_ptr<Account> account; // Null if it is anonymous.

  static const Tenant& anonymous() {
    static const config::ClientKey kNoKey;
    static const Tenant kAnybody{kNoKey};
    return kAnybody;
  }

  bool hasKey() const { return account != nullptr; }
  const std::string& name() const { return settings.name; }
  bool allows(std::string_view model) const { return settings.allows(model); }
  router::QosClass qos(const router::Hasher& hasher) const {
    return {hasKey() ? hasher.of(name()) : router::Hash(), settings.priority, settings.max_wait,
            settings.weight};
  }
  Result<Account::Permit, Refusal> admit(MonoTime now) const {
    return hasKey() ? account->admit(now) : nullptr;
  }
};

// A tenant, and how a call has proved to be its.
struct Caller {
  const Tenant* tenant = &Tenant::anonymous();
  config::Sha256 key{}; // The hash of its key, unless it has a JWT.
  std::string subject;  // Of its JWT.
};

} // namespace warmgate::gateway
