#include "gateway/accounting/expenses.h"

namespace warmgate::gateway {

void Expenses::addCall(const journal::CallEnded& call, const config::Endpoint& endpoint) {
  if (call.miss) {
    addMiss(*call.miss, call, endpoint);
  }
  if (endpoint.prices.entries.empty() && !call.estimated_usage) {
    return; // Most calls need not take the lock.
  }
  const std::optional<journal::Micros> price = journal::priceOf(
      call.cost, call.estimated_usage, call.upstream_model, journal::tariffsAt(endpoint));
  const journal::Usage more =
      journal::beyond(call.estimated_usage.value_or(journal::Usage()), call.cost.usage);
  const std::lock_guard lock(mutex_);
  totals_.calls += price.value_or(0);
  for (const auto count : journal::kUsageCounts) {
    totals_.unreported.*count = (totals_.unreported.*count).value_or(0) + (more.*count).value_or(0);
  }
}

void Expenses::addMiss(const journal::Miss& miss, const journal::CallEnded& call,
                       const config::Endpoint& endpoint) {
  const journal::Micros each =
      journal::priceOfMiss(miss.total(), call.estimated_usage.value_or(call.cost.usage),
                           call.cost.cache_ttl, journal::tariffsAt(endpoint)(call.upstream_model))
          .value_or(0) /
      std::max<int64_t>(miss.total(), 1);
  const std::lock_guard lock(mutex_);
  for (size_t cause = 0; cause < miss.tokens.size(); ++cause) {
    totals_.missed_tokens[cause] += miss.tokens[cause];
    totals_.missed_usd[cause] += each * miss.tokens[cause];
  }
}

void Expenses::addPrewarm(const journal::Cost& cost, const std::optional<journal::Usage>& estimated,
                          std::string_view model, const config::Endpoint& endpoint) {
  const std::optional<journal::Micros> price =
      journal::priceOf(cost, estimated, model, journal::tariffsAt(endpoint));
  const std::lock_guard lock(mutex_);
  totals_.prewarms += price.value_or(0);
  totals_.prewarm_computed_tokens += journal::computedTokens(estimated.value_or(cost.usage));
}

Expenses::Totals Expenses::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

} // namespace warmgate::gateway
