#include "gateway/tenant/limits/balance.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/wall_time.h"

namespace warmgate::gateway {
namespace {

Amount leastOf(const Amount& one, const Amount& other) {
  return {std::min(one.tokens, other.tokens), std::min(one.usd_nanos, other.usd_nanos)};
}

std::string inWords(int64_t amount, const config::Budget& budget) {
  return budget.is_in_dollars ? fmt::format("${:.4f}", static_cast<double>(amount) / 1e9)
                              : fmt::format("{} tokens", amount);
}

} // namespace

Result<void, Refusal> Balance::check(const config::Budget& budget, const Estimate& estimate,
                                     const Running& elsewhere, Share share) {
  const Running running = running_ + elsewhere;
  const Amount total = spent(budget.per, estimate.day);
  const int64_t settled = std::max<int64_t>((total - running.expected).in(budget), 0);
  const int64_t needed = std::max<int64_t>(estimate.expected.in(budget), 1);
  if (needed > budget.limit - settled) {
    const int64_t resets_us = journal::endOf(budget.per, estimate.day) * journal::kDayUs;
    return fail(Refusal{
        journal::Code::BudgetExhausted,
        fmt::format("has {} left of its budget of {} a {}, and this call needs about {}; the next "
                    "{} begins at {}",
                    inWords(std::max<int64_t>(budget.limit - settled, 0), budget),
                    inWords(budget.limit, budget), name(budget.per), inWords(needed, budget),
                    name(budget.per), isoTime(resets_us)),
        Duration(resets_us - wallMicros())});
  }
  const int64_t room = budget.limit - settled - needed - running.worst.in(budget);
  if (room < 0) {
    return fail(Refusal{journal::Code::RateLimited,
                        "has calls running that may use up the rest of its budget"});
  }
  if (share.knowledge == Share::Knowledge::None) {
    return fail(Refusal{journal::Code::RateLimited,
                        "has a budget, and this gateway has not yet heard its cluster"});
  }
  // What belongs to an earlier window no longer matters.
  const Amount in_window = own_.in(budget.per, estimate.day) + running_.worst - running_.expected;
  const int64_t unheard =
      (share.knowledge == Share::Knowledge::Heard ? leastOf(exposure_ - heard_.confirmed, in_window)
                                                  : in_window)
          .in(budget);
  if (share.others() * static_cast<double>(unheard) > static_cast<double>(room)) {
    return fail(Refusal{journal::Code::RateLimited,
                        "has used this gateway's share of the rest of its budget, until the other "
                        "gateways have heard of that"});
  }
  return {};
}

void Balance::reserve(const Estimate& estimate) {
  own_.add(journal::Charge{estimate.day, estimate.expected});
  running_ = running_ + Running{estimate.expected, estimate.worst};
  exposure_ += estimate.worst;
}

void Balance::settle(const Estimate& estimate, const Amount& cost) {
  own_.add(journal::Charge{estimate.day, cost - estimate.expected});
  running_ = running_ - Running{estimate.expected, estimate.worst};
  exposure_ += cost - estimate.worst;
}

Amount Balance::spent(journal::Per per, int32_t day) {
  if (!peers_.empty() && std::exchange(summed_on_, day) != day) {
    std::erase_if(peers_, [day](const auto& peer) { return !peer.second.spend.hasOpen(day - 1); });
    peers_sum_ = {};
    for (const auto& [ledger, stated] : peers_) {
      for (const journal::Per each : journal::kPers) {
        peers_sum_[static_cast<size_t>(each)] += stated.spend.in(each, day);
      }
    }
  }
  return own_.in(per, day) + peers_sum_[static_cast<size_t>(per)];
}

bool Balance::hear(const std::string& ledger, const journal::KeySpend& stated, bool is_first_hand) {
  journal::KeySpend& known = peers_[ledger];
  if (!is_first_hand && stated.as_of_us <= known.as_of_us) {
    return false;
  }
  known = {stated.key, stated.spend, std::max(stated.as_of_us, known.as_of_us)};
  summed_on_.reset();
  return true;
}

void Balance::forget(const std::string& ledger) {
  peers_.erase(ledger);
  peers_sum_ = {};
  summed_on_.reset();
}

void Balance::onReported() {
  heard_ = {leastOf(heard_.confirmed, exposure_), leastOf(heard_.pending, exposure_), exposure_};
}

bool Balance::onConfirmed() {
  heard_.confirmed = std::exchange(heard_.pending, heard_.reported);
  return heard_.confirmed == heard_.reported;
}

} // namespace warmgate::gateway
