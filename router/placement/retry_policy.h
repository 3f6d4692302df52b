#pragma once

#include <map>
#include <string>

#include "router/placement/placement.h"

namespace warmgate::router {

// What follows from a failed attempt: another try for the call, and blame for the endpoint.
class RetryPolicy {
public:
  RetryPolicy(const Fleet& fleet, Placement& placement, Context& context)
      : fleet_(fleet), placement_(placement), context_(context) {}

  void configure(const config::Config& config);
  void onArrival(const Call& call);
  // Where a call whose attempt has failed should try again, if anywhere.
  Endpoint* chooseRetry(Call& call, const Outcome& outcome);
  // For each attempt that has ended, once its endpoint has let go of the call.
  void judge(Call& call, Endpoint& endpoint, const Outcome& outcome, bool retries);

private:
  // The retries that a route may still make, so that they cannot multiply an overload.
  struct Budget {
    double retries = 0;
    MonoTime refilled_at;
  };

  Budget& budgetOf(const Call& call);
  void blame(const Call& call, Endpoint& endpoint, const OutlierDetector::Strike& strike);

  const Fleet& fleet_;
  Placement& placement_;
  Context& context_;
  std::map<std::string, Budget> budgets_;
};

} // namespace warmgate::router
