#include "gateway/tenant/limits/accounts.h"

#include <algorithm>
#include <ranges>

namespace warmgate::gateway {

std::shared_ptr<Account> Accounts::findOrAdd(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Account>& account = by_name_[name];
  if (!account) {
    account = std::make_shared<Account>(name, *this);
  }
  return account;
}

Accounts::List Accounts::all() const {
  const std::lock_guard lock(mutex_);
  const auto accounts = by_name_ | std::views::values;
  return {accounts.begin(), accounts.end()};
}

void Accounts::dropUnused(int32_t day) {
  const auto is_empty = [day](const Balance& balance) {
    return !balance.own().hasOpen(day) && std::ranges::none_of(balance.peers(), [day](auto& peer) {
      return peer.second.spend.hasOpen(day);
    });
  };
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(by_name_, [&is_empty](const auto& entry) {
      return entry.second.use_count() == 1 && entry.second->withBalance(is_empty);
    });
  }
  const std::lock_guard lock(changed_mutex_);
  std::erase_if(changed_, [](const auto& account) { return account.expired(); });
}

void Accounts::inherit(const journal::Ledger& ledger) {
  for (const auto& entry : ledger.own) {
    findOrAdd(entry.first)->inherit(entry.second);
  }
  if (ledger.id.empty()) {
    return;
  }
  for (const auto& peer : ledger.peers) {
    for (const auto& entry : peer.second) {
      findOrAdd(entry.first)->withBalance([&](Balance& balance) {
        balance.hear(peer.first, entry.second, false);
      });
    }
  }
  {
    const std::lock_guard lock(mutex_);
    ledger_id_ = ledger.id;
    ledger_gateways_ = ledger.gateways;
  }
  // Before a hot restart was complete, this ledger was heard of as another gateway's.
  for (const std::shared_ptr<Account>& account : all()) {
    account->withBalance([&ledger](Balance& balance) { balance.forget(ledger.id); });
  }
}

std::pair<std::string, size_t> Accounts::ledger() const {
  const std::lock_guard lock(mutex_);
  return {ledger_id_, ledger_gateways_};
}

void Accounts::onChanged(std::weak_ptr<Account> account) {
  const std::lock_guard lock(changed_mutex_);
  changed_.push_back(std::move(account));
}

Accounts::List Accounts::takeChanged() {
  List taken;
  const std::lock_guard lock(changed_mutex_);
  for (const std::weak_ptr<Account>& each : std::exchange(changed_, {})) {
    if (auto account = each.lock()) {
      taken.push_back(std::move(account));
    }
  }
  return taken;
}

} // namespace warmgate::gateway
