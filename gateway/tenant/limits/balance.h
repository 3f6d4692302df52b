#pragma once

#include <map>
#include <optional>
#include <string>

#include "gateway/refusal.h"
#include "gateway/tenant/limits/share.h"
#include "journal/format/records.h"

namespace warmgate::gateway {

using journal::Amount;

// What a call or a pre-warm may cost, before that is known.
struct Estimate {
  int32_t day = 0;
  Amount expected;
  Amount worst;
};

// The sum of the estimates of work that has not ended.
struct Running {
  Amount expected;
  Amount worst;

  Running operator+(const Running& more) const {
    return {expected + more.expected, worst + more.worst};
  }
  Running operator-(const Running& less) const {
    return {expected - less.expected, worst - less.worst};
  }
  bool operator==(const Running&) const = default;
};

// One key's spend, here and at the other gateways. Work is charged what it is expected to cost as
// it begins, and is held against the budget at its worst until it ends. So only the last call that
// is let in can take the spend past the budget, and by no more than its own error.
class Balance {
public:
  // The error's message follows the key's name.
  Result<void, Refusal> check(const config::Budget& budget, const Estimate& estimate,
                              const Running& elsewhere, Share share);
  void reserve(const Estimate& estimate);
  void settle(const Estimate& estimate, const Amount& cost);
  void inherit(const journal::Spend& earlier) { own_.add(earlier); }

  // At all gateways, with the running work as it is expected.
  Amount spent(journal::Per per, int32_t day);
  const journal::Spend& own() const { return own_; }
  const Running& running() const { return running_; }

  // By their ledgers.
  const std::map<std::string, journal::KeySpend>& peers() const { return peers_; }
  // False if it is no news. A gateway's word on its own spend always counts.
  bool hear(const std::string& ledger, const journal::KeySpend& stated, bool is_first_hand);
  void forget(const std::string& ledger);
  // The other gateways are about to be told how it stands.
  void onReported();
  // All of them have heard what was reported before the previous call of this. True if that was
  // all.
  bool onConfirmed();

private:
  // The others know that `exposure_` has come to at least so much.
  struct Heard {
    Amount confirmed;
    Amount pending; // The same, once the present round is confirmed.
    Amount reported;
  };

  journal::Spend own_;
  Running running_;
  Amount exposure_; // All that this process has charged, with running work at its worst.
  Heard heard_;
  std::map<std::string, journal::KeySpend> peers_;
  std::array<Amount, journal::kPers.size()> peers_sum_{};
  std::optional<int32_t> summed_on_;
};

} // namespace warmgate::gateway
