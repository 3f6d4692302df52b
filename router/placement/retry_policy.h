#pragma once

#include <map>
#include <string>

#include "router/placement/placement.h"

namespace warmgate::router {

// Decides whether a failed attempt is retried, and whether it counts towards ejecting its endpoint.
class RetryPolicy {
public:
  RetryPolicy(const Clock& clock, Counters& counters, const Endpoints& endpoints,
              const Admission& admission, Lifecycle& lifecycle, Placement& placement)
      : clock_(clock), counters_(counters), endpoints_(endpoints), admission_(admission),
        lifecycle_(lifecycle), placement_(placement) {}

  void configure(const config::Config& config);
  void onArrival(const Call& call);
  // Where a call whose attempt has failed should try again, if anywhere.
  Endpoint* chooseRetry(Call& call, const UpstreamError& error);
  // For each attempt that has ended, once its endpoint has let go of the call.
  void judge(Call& call, Endpoint& endpoint, const Outcome& outcome, bool retries);

private:
  // A token bucket of retries for each route, so that they cannot multiply an overload.
  struct Budget {
    double retries = 0;
    MonoTime refilled_at;
  };

  Budget& budgetOf(const Call& call);
  void blame(const Call& call, Endpoint& endpoint, const OutlierDetector::Strike& strike);

  const Clock& clock_;
  Counters& counters_;
  const Endpoints& endpoints_;
  const Admission& admission_;
  Lifecycle& lifecycle_;
  Placement& placement_;
  std::map<std::string, Budget> budgets_;
};

} // namespace warmgate::router
