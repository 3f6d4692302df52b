#include "gateway/tenant/limits/account.h"

#include <fmt/core.h>

#include "gateway/tenant/limits/accounts.h"

namespace warmgate::gateway {

void Account::configure(const config::ClientKey& key) {
  const std::lock_guard lock(mutex_);
  budget_ = key.budget;
  limiter_.configure(key);
}

tl::unexpected<Refusal> Account::named(Refusal refusal) const {
  refusal.message = fmt::format("the key {} {}", name_, refusal.message);
  return fail(std::move(refusal));
}

Result<Account::Permit, Refusal> Account::admit(MonoTime now) {
  const std::lock_guard lock(mutex_);
  if (const auto admitted = limiter_.admit(elsewhere().in_flight, all_.share(), now); !admitted) {
    return named(admitted.error());
  }
  return permit();
}

Account::Permit Account::admitPrewarm(Permit senders, MonoTime now) {
  const std::lock_guard lock(mutex_);
  limiter_.admitPrewarm(!senders, now);
  return senders ? std::move(senders) : permit();
}

Account::Permit Account::permit() {
  markChanged();
  return {this, [account = shared_from_this()](const void*) {
            const std::lock_guard lock(account->mutex_);
            account->limiter_.onLeft();
            account->markChanged();
          }};
}

Result<void, Refusal> Account::tryReserve(const Estimate& estimate, MonoTime now) {
  const std::lock_guard lock(mutex_);
  const Share share = all_.share();
  const Result<void, Refusal> allowed =
      (budget_ ? balance_.check(*budget_, estimate, elsewhere().running, share)
               : Result<void, Refusal>())
          .and_then([&] { return limiter_.checkTokens(estimate.expected.tokens, share, now); });
  if (!allowed) {
    return named(allowed.error());
  }
  take(estimate, now);
  return {};
}

void Account::reserve(const Estimate& estimate, MonoTime now) {
  const std::lock_guard lock(mutex_);
  take(estimate, now);
}

void Account::take(const Estimate& estimate, MonoTime now) {
  balance_.reserve(estimate);
  limiter_.takeTokens(estimate.expected.tokens, all_.share(), now);
  markChanged();
}

void Account::settle(const Estimate& estimate, const Amount& cost, MonoTime now) {
  const std::lock_guard lock(mutex_);
  balance_.settle(estimate, cost);
  limiter_.takeTokens(cost.tokens - estimate.expected.tokens, all_.share(), now);
  markChanged();
}

bool Account::canAfford(const Estimate& estimate) {
  const std::lock_guard lock(mutex_);
  return !budget_ || balance_.check(*budget_, estimate, elsewhere().running, all_.share());
}

Standing Account::standing(int32_t day, MonoTime now) {
  const std::lock_guard lock(mutex_);
  Standing standing{limiter_.inFlight() + elsewhere().in_flight, limiter_.callsLevel(now),
                    limiter_.tokensLevel(now), budget_};
  if (budget_) {
    standing.budget_spent = balance_.spent(budget_->per, day).in(*budget_);
    standing.budget_resets_us = journal::endOf(budget_->per, day) * journal::kDayUs;
  }
  return standing;
}

Amount Account::spent(journal::Per per, int32_t day) {
  const std::lock_guard lock(mutex_);
  return balance_.spent(per, day);
}

void Account::inherit(const journal::Spend& earlier) {
  const std::lock_guard lock(mutex_);
  balance_.inherit(earlier);
  markChanged();
}

KeyReport Account::report() {
  const std::lock_guard lock(mutex_);
  is_changed_ = false;
  balance_.onReported();
  return {{name_, balance_.own()}, {limiter_.inFlight(), balance_.running()}, limiter_.report()};
}

void Account::hear(const std::string& run, const KeyLoad& load, RateLimiter::Taken taken,
                   MonoTime now) {
  const std::lock_guard lock(mutex_);
  limiter_.hear(taken, now);
  if (load == KeyLoad()) {
    peers_.erase(run);
  } else {
    peers_[run] = load;
  }
}

KeyLoad Account::elsewhere() const {
  KeyLoad sum;
  for (const auto& [run, load] : peers_) {
    sum = {sum.in_flight + load.in_flight, sum.running + load.running};
  }
  return sum;
}

void Account::markChanged() {
  if (!std::exchange(is_changed_, true)) {
    all_.onChanged(weak_from_this());
  }
}

} // namespace warmgate::gateway
