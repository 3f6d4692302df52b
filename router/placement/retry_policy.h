#pragma once

#include <map>
#include <string>

#include "router/placement/placement.h"

namespace warmgate::router {

// Decides whether a failed attempt is retried, and where.
class RetryPolicy {
public:
  struct Choice {
    Endpoint* next = nullptr;
    // Only with this form can it be told whether a fallback takes the call. Nothing is decided yet.
    std::optional<Form> missing_form;
  };

  RetryPolicy(const Clock& clock, Counters& counters, const Admission& admission,
              Placement& placement)
      : clock_(clock), counters_(counters), admission_(admission), placement_(placement) {}

  void configure(const config::Config& config);
  void onArrival(const Call& call);
  // Where a call whose attempt has failed should try again, if anywhere.
  Choice chooseRetry(Call& call, const UpstreamError& error);

private:
  // A token bucket of retries for each route, so that they cannot multiply an overload.
  struct Budget {
    double retries = 0;
    MonoTime refilled_at;
  };

  Budget& budgetOf(const Call& call);

  const Clock& clock_;
  Counters& counters_;
  const Admission& admission_;
  Placement& placement_;
  std::map<std::string, Budget> budgets_;
};

} // namespace warmgate::router
