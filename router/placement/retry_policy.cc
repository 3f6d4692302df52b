#include "router/placement/retry_policy.h"

#include <algorithm>

#include "router/placement/form_policy.h"

namespace warmgate::router {
namespace {

constexpr double kRetriesPerCall = 0.2;
// Enough for the calls of an endpoint that dies with all of its usual permits in use.
constexpr double kMaxRetries = 256;
// A quiet route earns few tokens from its calls, so its bucket also refills with time, up to this.
constexpr double kReserve = 32;
constexpr double kReservePerSecond = 2;

} // namespace

void RetryPolicy::configure(const config::Config& config) {
  std::erase_if(budgets_, [&config](const auto& budget) {
    return std::ranges::count(config.routes, budget.first, &config::Route::model) == 0;
  });
}

RetryPolicy::Budget& RetryPolicy::budgetOf(const Call& call) {
  Budget& budget =
      budgets_.try_emplace(call.route().model, Budget{kReserve, clock_.now}).first->second;
  const std::chrono::duration<double> passed =
      clock_.now - std::exchange(budget.refilled_at, clock_.now);
  const double refilled = std::min(budget.retries + passed.count() * kReservePerSecond, kReserve);
  budget.retries = std::max(budget.retries, refilled);
  return budget;
}

void RetryPolicy::onArrival(const Call& call) {
  if (call.pool->hasAlternatives()) {
    Budget& budget = budgetOf(call);
    budget.retries = std::min(budget.retries + kRetriesPerCall, kMaxRetries);
  }
}

RetryPolicy::Choice RetryPolicy::chooseRetry(Call& call, const UpstreamError& error) {
  if (!call.decision.retriable || !call.request) {
    return {};
  }
  const Duration lost_before = call.retries.lost;
  call.retries.failed_at.push_back(error.at_decoder ? ensured(call.decision.decoder)
                                                    : call.endpoint());
  if (!error.is_given_up) {
    call.retries.lost += call.attempt.failed_at.value_or(clock_.now) - call.attempt.sent_at;
  }
  Endpoint* next = placement_.choose(call).value_or(nullptr);
  // If the fallback cannot take the call, the client should get the attempt's own error.
  if (const auto form = next != nullptr ? missingFallbackForm(*next, call) : std::nullopt;
      form && !error.isRejection()) {
    call.retries.failed_at.pop_back();
    call.retries.lost = lost_before;
    return {.missing_form = form};
  }
  // A body that is most likely bad is not worth a wait.
  const bool can_wait = queueTimeLeft(call, clock_.now) > Duration::zero() && !error.isAboutBody();
  if (next == nullptr || !placement_.canTake(*next, call) ||
      !(can_wait || admission_.canSendNow(*next, call))) {
    if (error.is_given_up) {
      // The attempt goes on, and may be asked again.
      call.retries.failed_at.pop_back();
      call.decision.lost.reset();
    }
    return {};
  }
  // Only a sibling can show whose fault a rejection was. A fallback would hide the client's
  // mistake.
  if (error.isRejection() &&
      !(call.pool->isMember(next->id) && call.pool->isMember(call.retries.failed_at.back()))) {
    return {};
  }
  // A request that never arrived, or was never worked on, multiplies no load.
  if (error.sent && !error.is_given_up) {
    Budget& budget = budgetOf(call);
    // Bad requests must not use up the retries of good ones.
    if (budget.retries < (error.isRejection() ? kReserve / 2 : 1)) {
      ++counters_.retries_denied;
      return {};
    }
    --budget.retries;
  }
  call.retries.was_given_up = call.retries.was_given_up || error.is_given_up;
  ++counters_.retries;
  ++counters_.failed_attempts[static_cast<size_t>(error.code)];
  return {next};
}

} // namespace warmgate::router
