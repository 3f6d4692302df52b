#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "gateway/accounting/usage_counters.h"
#include "gateway/tenant/limits/balance.h"
#include "gateway/tenant/limits/rate_limiter.h"

namespace warmgate::gateway {

class Accounts;

// What one gateway is doing for one key just now.
struct KeyLoad {
  size_t in_flight = 0;
  Running running;

  bool operator==(const KeyLoad&) const = default;
};

// What a gateway tells the others of one key.
struct KeyReport {
  journal::KeySpend total;
  KeyLoad load;
  RateLimiter::Taken taken;
};

// What a key has left.
struct Standing {
  size_t in_flight = 0;
  std::optional<RateLimiter::Level> calls;
  std::optional<RateLimiter::Level> tokens;
  std::optional<config::Budget> budget;
  int64_t budget_spent = 0;
  int64_t budget_resets_us = 0; // From the epoch.

  int64_t budgetLeft() const {
    return budget ? std::max<int64_t>(budget->limit - budget_spent, 0) : 0;
  }
};

// All that is counted for one key's name. It outlasts reloads, and any thread may use it.
class Account : public std::enable_shared_from_this<Account> {
public:
  // A call is in flight for as long as its permit is kept.
  using Permit = std::shared_ptr<const void>;

  Account(std::string name, Accounts& all) : name_(std::move(name)), all_(all) {}

  const std::string& name() const { return name_; }
  void configure(const config::ClientKey& key);

  Result<Permit, Refusal> admit(MonoTime now);
  // It shares its sender's permit, if that is still there.
  Permit admitPrewarm(Permit senders, MonoTime now);
  // Each reservation must be settled once.
  Result<void, Refusal> tryReserve(const Estimate& estimate, MonoTime now);
  void reserve(const Estimate& estimate, MonoTime now);
  void settle(const Estimate& estimate, const Amount& cost, MonoTime now);
  bool canAfford(const Estimate& estimate);

  Standing standing(int32_t day, MonoTime now);
  Amount spent(journal::Per per, int32_t day);

  // For the ledger and the cluster.
  void inherit(const journal::Spend& earlier);
  auto withBalance(const auto& use) {
    const std::lock_guard lock(mutex_);
    return use(balance_);
  }
  KeyReport report();
  void hear(const std::string& run, const KeyLoad& load, RateLimiter::Taken taken, MonoTime now);

  UsageCounters counters;

private:
  // These need the lock.
  Permit permit();
  void take(const Estimate& estimate, MonoTime now);
  KeyLoad elsewhere() const;
  void markChanged();
  tl::unexpected<Refusal> named(Refusal refusal) const;

  const std::string name_;
  Accounts& all_;
  std::mutex mutex_;
  std::optional<config::Budget> budget_;
  RateLimiter limiter_;
  Balance balance_;
  std::map<std::string, KeyLoad> peers_; // By their runs.
  bool is_changed_ = false;              // Since its last report.
};

} // namespace warmgate::gateway
