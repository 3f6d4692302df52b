#include "router/placement/retry_policy.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using journal::Code;
using Weight = OutlierDetector::Strike::Weight;

constexpr double kRetriesPerCall = 0.2;
// Enough for the calls of an endpoint that dies with all of its usual permits in use.
constexpr double kMaxRetries = 256;
// A quiet route earns little by its calls, so time fills its budget this far.
constexpr double kReserve = 32;
constexpr double kReservePerSecond = 2;

enum class Culprit : uint8_t { NotTheEndpoint, Endpoint, EndpointOrBody };

Culprit culpritOf(Code reason, int status) {
  switch (reason) {
  case Code::UpstreamUnreachable:
  case Code::UpstreamTruncated:
    return Culprit::Endpoint;
  case Code::UpstreamTimeout:
    return Culprit::EndpointOrBody;
  case Code::UpstreamError:
    // Engines answer 500, or an error inside a 200, to some bodies that they cannot handle.
    return status > 501 ? Culprit::Endpoint : Culprit::EndpointOrBody;
  default:
    return Culprit::NotTheEndpoint;
  }
}

} // namespace

void RetryPolicy::configure(const config::Config& config) {
  std::erase_if(budgets_, [&config](const auto& budget) {
    return std::ranges::count(config.routes, budget.first, &config::Route::model) == 0;
  });
}

RetryPolicy::Budget& RetryPolicy::budgetOf(const Call& call) {
  Budget& budget =
      budgets_.try_emplace(call.route->model, Budget{kReserve, context_.now}).first->second;
  const std::chrono::duration<double> passed =
      context_.now - std::exchange(budget.refilled_at, context_.now);
  const double refilled = std::min(budget.retries + passed.count() * kReservePerSecond, kReserve);
  budget.retries = std::max(budget.retries, refilled);
  return budget;
}

void RetryPolicy::onArrival(const Call& call) {
  if (call.route->hasAlternatives()) {
    Budget& budget = budgetOf(call);
    budget.retries = std::min(budget.retries + kRetriesPerCall, kMaxRetries);
  }
}

Endpoint* RetryPolicy::chooseRetry(Call& call, const Outcome& outcome) {
  if (!call.decision.retriable || call.answered) {
    return nullptr;
  }
  call.failed_at.push_back(
      (outcome.fault.at_decoder ? call.decision.decoder : call.decision.endpoint).value_or(0));
  call.lost += context_.now - call.sent_at;
  Endpoint* next = placement_.choose(call).value_or(nullptr);
  const bool can_wait = queueTimeLeft(call, context_.now) > Duration::zero();
  if (next == nullptr || !next->isFit() || next->lacksDecoder(call) ||
      !(can_wait ? placement_.hasRoom(*next, call) : next->canSendNow(call))) {
    return nullptr;
  }
  // A request that never arrived has cost its endpoint nothing.
  if (outcome.fault.sent) {
    Budget& budget = budgetOf(call);
    if (budget.retries < 1) {
      ++context_.counters.retries_denied;
      return nullptr;
    }
    --budget.retries;
  }
  ++context_.counters.retries;
  ++context_.counters.failed_attempts[static_cast<size_t>(outcome.reason.value_or(Code::Internal))];
  return next;
}

void RetryPolicy::judge(Call& call, Endpoint& endpoint, const Outcome& outcome, bool retries) {
  if (!outcome.reason) {
    for (const Suspicion& proven : call.suspicions) {
      blame(call, fleet_[proven.endpoint],
            {Weight::Strong, proven.body, proven.sent_at, proven.failed_at});
    }
    return;
  }
  if (outcome.fault.repeated) {
    return;
  }
  const Culprit culprit =
      culpritOf(outcome.fault.of_leg.value_or(*outcome.reason), outcome.fault.status);
  if (culprit == Culprit::Endpoint) {
    blame(call, endpoint, {Weight::Strong, std::nullopt, call.sent_at, context_.now});
  } else if (culprit == Culprit::EndpointOrBody && retries) {
    call.suspicions.push_back({endpoint.id(), outcome.fault.body, call.sent_at, context_.now});
  } else if (culprit == Culprit::EndpointOrBody && call.suspicions.empty()) {
    blame(call, endpoint, {Weight::Weak, outcome.fault.body, call.sent_at, context_.now});
  }
}

// With nowhere else to go, the endpoint's own errors serve clients better than ours would.
void RetryPolicy::blame(const Call& call, Endpoint& endpoint, const OutlierDetector::Strike& strike) {
  if (!endpoint.takesCalls() || !endpoint.health().strike(strike)) {
    return;
  }
  if (std::ranges::any_of(call.route->allEndpoints(), [&](EndpointId other) {
        return other != endpoint.id() && fleet_[other].isFit() &&
               (fleet_[other].role() == config::Role::Both ||
                fleet_[other].role() == endpoint.role() || endpoint.role() == config::Role::Both) &&
               serves(fleet_[other].engine(), call.api);
      })) {
    ++context_.counters.ejections;
    endpoint.eject();
  }
}

} // namespace warmgate::router
