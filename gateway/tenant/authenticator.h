#pragma once

#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/base/lru_map.h"
#include "config/config.h"
#include "gateway/http/headers.h"
#include "gateway/refusal.h"
#include "gateway/tenant/jwt/signing_keys.h"
#include "gateway/tenant/limits/accounts.h"
#include "gateway/tenant/tenant.h"

namespace warmgate::gateway {

// Empty if there is none.
std::string_view bearerToken(const http::Headers& headers);

// Finds a call's tenant among the keys of one config. Keys are looked up by their hashes, so the
// time that it takes tells nothing of them.
class Authenticator {
public:
  // It borrows the config, and takes over the accounts and the issuer's keys from `earlier`.
  Authenticator(const config::Config& config, const Authenticator* earlier);

  Result<Caller, Refusal> authenticate(const http::Headers& headers) const;
  // Whether a caller under an earlier config would still be let in.
  bool stillAdmits(const Caller& caller) const;
  // Null if no key has this name.
  const Tenant* find(std::string_view name) const;
  const std::vector<Tenant>& all() const { return tenants_; }

  bool hasBudgets() const { return has_budgets_; }

  // Puts this config's limits in force, for all calls.
  void applyLimits() const;
  const std::shared_ptr<Accounts>& accounts() const { return accounts_; }
  // Null without `jwt`.
  const std::shared_ptr<SigningKeys>& signingKeys() const { return signing_keys_; }

private:
  struct Key {
    const Tenant* tenant;
    const config::Secret* secret;
  };
  struct Verified {
    Caller caller;
    int64_t expires_us = 0;
    uint64_t keys_version = 0;
  };

  Result<Caller, Refusal> identify(std::string_view given) const;
  Result<Caller, Refusal> identifyToken(std::string_view token, const config::Sha256& digest) const;

  const config::Config& config_;
  std::shared_ptr<Accounts> accounts_;
  std::vector<Tenant> tenants_;
  std::unordered_map<config::Sha256, Key, config::Sha256Hash> by_digest_;
  std::unordered_map<std::string_view, const Tenant*> by_name_;
  std::shared_ptr<SigningKeys> signing_keys_;
  bool has_budgets_ = false;
  mutable std::mutex mutex_;
  mutable LruMap<config::Sha256, Verified, config::Sha256Hash> verified_;
};

} // namespace warmgate::gateway
