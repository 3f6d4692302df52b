#include "gateway/accounting/savings.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxWarmers = 100'000;
constexpr size_t kMaxWaits = 8;
constexpr size_t kMaxWaiting = 100'000;
// Calls may share up to this many tokens beyond the prefix that they waited for.
constexpr int64_t kUnheldTokens = 1024;

} // namespace

// A lead reports its usage however the wait ended, and a pre-warm only if it was answered. A slot
// copy computes nothing.
void HeldCall::addWait(const journal::PrefixHeld& hold,
                       std::optional<journal::CacheTtl> written_for) {
  using enum journal::WarmerKind;
  const bool tells_usage =
      hold.warmer == Lead || (hold.warmer != Copy && hold.ended == journal::Ending::Answered);
  if (hold.unheld == journal::Unheld::Miss && tells_usage && waits.size() < kMaxWaits) {
    waits.push_back({std::string(hold.warm_id), written_for});
  } else if (hold.unheld != journal::Unheld::Hit) {
    has_doubts = true;
  }
}

void Savings::onWarmerEnded(const std::string& warm_id, const journal::Usage& usage) {
  const std::lock_guard lock(mutex_);
  // An engine that reports cached tokens omits the count only when it is zero.
  warmers_[oldest_first_.emplace_back(warm_id)] = {usage.cache_read_tokens.value_or(0),
                                                   usage.input_tokens};
  if (oldest_first_.size() > kMaxWarmers) {
    warmers_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  while (auto waiter = waiting_.extract(warm_id)) {
    settleOrWait(std::move(waiter.mapped()));
  }
}

void Savings::onCallEnded(HeldCall call) {
  const std::lock_guard lock(mutex_);
  ++totals_.held_calls;
  if (waiting_.size() >= kMaxWaiting) {
    for (const auto& [warm_id, overdue] : std::exchange(waiting_, {})) {
      settle(overdue);
    }
  }
  settleOrWait(std::move(call));
}

void Savings::settleOrWait(HeldCall call) {
  const auto open = std::ranges::find_if(
      call.waits, [this](const HeldCall::Wait& wait) { return !warmers_.contains(wait.warm_id); });
  if (open == call.waits.end()) {
    settle(call);
  } else {
    std::string warm_id = open->warm_id;
    waiting_.emplace(std::move(warm_id), std::move(call));
  }
}

// The waits are ordered by prefix length, so `reached` keeps any token from being counted twice.
void Savings::settle(const HeldCall& call) {
  journal::Saving saving{.began = {.ids = {call.client_rid, call.rid},
                                   .arrival_ts_us = call.arrival_ts_us,
                                   .model = call.model,
                                   .key = call.key,
                                   .session = call.session,
                                   .subject = call.subject,
                                   .variant = call.variant},
                         .endpoint = call.endpoint,
                         .lower_bound = call.has_doubts};
  int64_t reached = 0;
  std::optional<journal::Micros> dollars = call.tariff ? std::optional(0) : std::nullopt;
  for (const HeldCall::Wait& wait : call.waits) {
    const auto warmer = warmers_.find(wait.warm_id);
    if (warmer == warmers_.end() || !warmer->second.input || !call.cached_tokens) {
      saving.lower_bound = true;
      continue;
    }
    const int64_t from = std::max(reached, warmer->second.cached);
    reached = std::max(reached, std::min(*call.cached_tokens, *warmer->second.input));
    const int64_t tokens = std::max<int64_t>(reached - from, 0);
    saving.tokens += tokens;
    const auto more = dollars ? savingOn(tokens, wait.written_for, *call.tariff) : std::nullopt;
    dollars = more ? std::optional(*dollars + *more) : std::nullopt;
  }
  // It read an entry that no warmer wrote, and might have read that anyway.
  if (saving.tokens > 0 && *call.cached_tokens > reached + kUnheldTokens) {
    saving.lower_bound = true;
    saving.tokens = 0;
    dollars = dollars ? std::optional(0) : std::nullopt;
  }
  if (dollars) {
    saving.estimated_usd_micros = std::llround(*dollars);
  }
  totals_.tokens += saving.tokens;
  totals_.usd_micros += saving.estimated_usd_micros.value_or(0);
  totals_.known += saving.lower_bound ? 0 : 1;
  record_(saving);
}

Savings::Totals Savings::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

} // namespace warmgate::gateway
