#include "gateway/cluster/spend_exchange.h"

#include <algorithm>
#include <ranges>

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

// Longer than a gateway takes to notice that it is cut off itself.
constexpr Duration kForgetAfter = 10s;
constexpr Duration kCutOffAfter = 1s;
constexpr Duration kTimeToHearAll = 600ms;
constexpr size_t kResentInBeat = 8192;

} // namespace

SpendExchange::SpendExchange(Accounts& accounts)
    : accounts_(accounts), recorded_gateways_(accounts.ledger().second) {
  updateShare({});
}

void SpendExchange::onOpened(uint64_t id, MonoTime now) {
  id_ = id;
  opened_at_ = now;
  for (auto& [run, peer] : peers_) {
    peer.heard_at = now;
    peer.has_heard.reset();
  }
  resendAll();
}

// The peers stay as they were last heard, since they may well be running still.
void SpendExchange::onLost() {
  opened_at_.reset();
  updateShare({});
}

void SpendExchange::resendAll() {
  to_resend_ = accounts_.all();
  round_ = serial_ + 1;
}

SpendNews SpendExchange::compose(MonoTime now, int64_t epoch_us) {
  as_of_us_ = std::max(as_of_us_ + 1, epoch_us);
  SpendNews news{.ledger = has_ledger_ ? accounts_.ledger().first : "", .serial = ++serial_};
  const auto report = [&](const std::shared_ptr<Account>& account) {
    news.own.push_back(account->report());
    news.own.back().total.as_of_us = as_of_us_;
    unconfirmed_.insert(account);
  };
  std::ranges::for_each(accounts_.takeChanged(), report);
  const int32_t today = journal::dayOf(epoch_us);
  while (!to_resend_.empty() && news.own.size() + news.relayed.size() < kResentInBeat) {
    round_ = serial_;
    if (to_resend_.back()->withBalance([&](const Balance& balance) {
          for (const auto& [ledger, total] : balance.peers()) {
            news.relayed.push_back({ledger, total});
          }
          return balance.own().hasOpen(today);
        })) {
      report(to_resend_.back());
    }
    to_resend_.pop_back();
  }
  std::erase_if(peers_, [now](const auto& entry) {
    const bool is_gone = now - entry.second.heard_at > kForgetAfter;
    if (is_gone) {
      unload(entry.first, entry.second, now);
    }
    return is_gone;
  });
  // A peer takes this to mean that it has been told all.
  for (const auto& [run, peer] : peers_) {
    if (to_resend_.empty()) {
      news.heard[peer.id] = peer.serial;
    }
  }
  updateShare(now);
  return news;
}

void SpendExchange::hear(uint64_t id, const std::string& run, const SpendNews& news, MonoTime now) {
  if (id == id_) {
    echoed_ = news.serial;
    echoed_at_ = now;
  } else {
    Peer& peer = peers_[run];
    if (std::exchange(peer.id, id) != id) {
      peer.has_heard.reset();
      resendAll();
    }
    peer.heard_at = now;
    peer.serial = news.serial;
    if (const auto heard = news.heard.find(id_); heard != news.heard.end()) {
      peer.has_heard = heard->second;
    }
    for (const KeyReport& report : news.own) {
      const std::shared_ptr<Account> account = accounts_.findOrAdd(report.total.key);
      hearTotal(news.ledger, report.total, true);
      account->hear(run, report.load, report.taken, now);
      if (report.load == KeyLoad()) {
        peer.loaded.erase(account);
      } else {
        peer.loaded.insert(account);
      }
    }
    for (const auto& [ledger, total] : news.relayed) {
      hearTotal(ledger, total, false);
    }
    if (news.is_leaving) {
      unload(run, peer, now);
      peers_.erase(run);
    }
  }
  updateShare(now);
  if (isCaughtUp(now)) {
    confirmRound();
  }
}

// Only this gateway's journal can say what it has spent.
void SpendExchange::hearTotal(const std::string& ledger, const journal::KeySpend& total,
                              bool is_first_hand) {
  if (!ledger.empty() && ledger != accounts_.ledger().first &&
      accounts_.findOrAdd(total.key)->withBalance(
          [&](Balance& balance) { return balance.hear(ledger, total, is_first_hand); })) {
    unrecorded_[ledger][total.key] = total;
  }
}

void SpendExchange::unload(const std::string& run, const Peer& peer, MonoTime now) {
  for (const std::shared_ptr<Account>& account : peer.loaded) {
    account->hear(run, {}, {}, now);
  }
}

bool SpendExchange::isCaughtUp(MonoTime now) const {
  return opened_at_ && now - *opened_at_ >= kTimeToHearAll &&
         std::ranges::all_of(peers_,
                             [](const auto& entry) { return entry.second.has_heard.has_value(); });
}

// A peer that has heard a report has also told us all that it spent before that.
void SpendExchange::confirmRound() {
  if (echoed_ < round_ || !to_resend_.empty() ||
      std::ranges::any_of(peers_,
                          [this](const auto& entry) { return entry.second.has_heard < round_; })) {
    return;
  }
  std::erase_if(unconfirmed_, [](const std::shared_ptr<Account>& account) {
    return account->withBalance([](Balance& balance) { return balance.onConfirmed(); });
  });
  round_ = serial_;
}

void SpendExchange::updateShare(MonoTime now) {
  has_settled_ = has_settled_ || (opened_at_ && now - *opened_at_ > kForgetAfter);
  has_heard_ = has_heard_ || isCaughtUp(now);
  const size_t journaled = accounts_.ledger().second;
  using enum Share::Knowledge;
  accounts_.setShare({std::max(peers_.size() + 1, has_settled_ ? 1 : journaled),
                      !opened_at_ || now - echoed_at_ > kCutOffAfter,
                      has_heard_      ? Heard
                      : journaled > 0 ? Journal
                                      : None});
}

void SpendExchange::recordPeers(const Record& record) {
  const size_t gateways = accounts_.share().gateways;
  const std::string own = accounts_.ledger().first;
  if (own.empty() || !has_ledger_ || !has_heard_) {
    return;
  }
  if (std::exchange(recorded_gateways_, gateways) != gateways && unrecorded_.empty()) {
    record({own, true, gateways});
  }
  for (const auto& [ledger, by_key] : std::exchange(unrecorded_, {})) {
    const auto totals = by_key | std::views::values;
    const std::vector<journal::KeySpend> keys(totals.begin(), totals.end());
    record({ledger, false, gateways, keys});
  }
}

} // namespace warmgate::gateway
