#include "router/placement/retry_policy.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using Blame = UpstreamError::Blame;
using Weight = OutlierDetector::Strike::Weight;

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

Endpoint* RetryPolicy::chooseRetry(Call& call, const UpstreamError& error) {
  if (!call.decision.retriable || !call.request) {
    return nullptr;
  }
  call.retries.failed_at.push_back(error.at_decoder ? ensured(call.decision.decoder)
                                                    : call.endpoint());
  call.retries.lost += clock_.now - call.attempt.sent_at;
  Endpoint* next = placement_.choose(call).value_or(nullptr);
  const bool can_wait = queueTimeLeft(call, clock_.now) > Duration::zero();
  if (next == nullptr || !placement_.canTake(*next, call) ||
      !(can_wait || admission_.canSendNow(*next, call))) {
    return nullptr;
  }
  // A request that never arrived has cost its endpoint nothing.
  if (error.sent) {
    Budget& budget = budgetOf(call);
    if (budget.retries < 1) {
      ++counters_.retries_denied;
      return nullptr;
    }
    --budget.retries;
  }
  ++counters_.retries;
  ++counters_.failed_attempts[static_cast<size_t>(error.code)];
  return next;
}

void RetryPolicy::judge(Call& call, Endpoint& endpoint, const Outcome& outcome, bool retries) {
  if (!outcome.reason) {
    for (const RetryHistory::Suspicion& proven : call.retries.suspicions) {
      blame(call, endpoints_[proven.endpoint],
            {Weight::Strong, proven.body, proven.sent_at, proven.failed_at});
    }
    return;
  }
  if (!outcome.error || outcome.error->repeated) {
    return;
  }
  const Blame at_fault = outcome.error->blame();
  if (at_fault == Blame::Endpoint) {
    blame(call, endpoint, {Weight::Strong, std::nullopt, call.attempt.sent_at, clock_.now});
  } else if (at_fault == Blame::EndpointOrBody && retries) {
    call.retries.suspicions.push_back(
        {endpoint.id, outcome.error->body, call.attempt.sent_at, clock_.now});
  } else if (at_fault == Blame::EndpointOrBody && call.retries.suspicions.empty()) {
    blame(call, endpoint, {Weight::Weak, outcome.error->body, call.attempt.sent_at, clock_.now});
  }
}

// The last fit endpoint is never ejected, since its own errors serve clients better than ours.
void RetryPolicy::blame(const Call& call, Endpoint& endpoint,
                        const OutlierDetector::Strike& strike) {
  if (!endpoint.status.takesCalls() || !endpoint.outliers.strike(strike)) {
    return;
  }
  const config::Role role = endpoint.status.role();
  if (std::ranges::any_of(call.pool->all(), [&](EndpointId id) {
        const EndpointStatus& other = endpoints_[id].status;
        return id != endpoint.id && endpoints_[id].isFit() &&
               other.profile().serves(call.dialect.family) &&
               (other.role() == config::Role::Both || other.role() == role ||
                role == config::Role::Both);
      })) {
    ++counters_.ejections;
    lifecycle_.eject(endpoint);
  }
}

} // namespace warmgate::router
