#include "journal/audit/savings.h"

#include <algorithm>

namespace warmgate::journal {
namespace {

constexpr size_t kMaxWarmers = 100'000;
constexpr size_t kMaxWaiters = 100'000;

} // namespace

void Savings::onWarmerEnded(std::string_view id, const Usage& usage) {
  // Some engines leave the count out when nothing was cached.
  const Reach reach{usage.input_tokens, usage.cache_read_tokens.value_or(0)};
  if (const auto found = waiting_.find(id); found != waiting_.end()) {
    for (const Waiter& waiter : found->second) {
      credit(waiter, reach);
    }
    waiters_ -= found->second.size();
    waiting_.erase(found);
  }
  warmers_[oldest_first_.emplace_back(id)] = reach;
  if (oldest_first_.size() > kMaxWarmers) {
    warmers_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
}

void Savings::onWaiterEnded(std::string_view warmer_id, const Waiter& waiter) {
  if (const auto warmer = warmers_.find(warmer_id); warmer != warmers_.end()) {
    credit(waiter, warmer->second);
    return;
  }
  if (waiters_ == kMaxWaiters) {
    finish();
  }
  waiting_[std::string(warmer_id)].push_back(waiter);
  ++waiters_;
}

void Savings::finish() {
  for (const auto& [id, waiters] : std::exchange(waiting_, {})) {
    for (const Waiter& waiter : waiters) {
      credit(waiter, {});
    }
  }
  waiters_ = 0;
}

void Savings::credit(const Waiter& waiter, const Reach& warmer) {
  for (Tally* tally : {waiter.total, waiter.group}) {
    if (tally == nullptr) {
      continue;
    }
    if (!waiter.cache_read_tokens || !warmer.input_tokens) {
      ++tally->unknown_savings;
      continue;
    }
    const int64_t reached = std::min(*waiter.cache_read_tokens, *warmer.input_tokens);
    const int64_t tokens = std::max<int64_t>(reached - warmer.cached_tokens, 0);
    addTo(tally->saved_tokens, tokens);
    if (waiter.prices) {
      tally->saved_estimate += savingOn(tokens, *waiter.prices);
      ++tally->priced_savings;
    }
  }
}

} // namespace warmgate::journal
