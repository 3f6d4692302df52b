#pragma once

#include "router/cluster/leases.h"
#include "router/pool/endpoint_status.h"
#include "router/protocol/rewrite/prewarm_policy.h"

namespace warmgate::router {

// What a gate and its strategy know of their endpoint, and of the router.
struct EndpointView {
  EndpointId endpoint;
  const EndpointStatus& status;
  Rates& rates;
  CacheEstimate& cache;
  const Clock& clock;
  PrefixIndex& index;
  const Leases& leases;
  Outbox& outbox;

  ModelRules rulesOf(const Pool& pool, const Request& request) const {
    const std::string_view renamed = pool.modelAt(endpoint);
    return rulesFor(status.settings(), renamed.empty() ? request.scan.model : renamed);
  }
  PrewarmPolicy policyFor(const Pool& pool, const Request& request) const {
    return {request, {status.engine(), rulesOf(pool, request)}, status.settings().isThirdParty()};
  }
};

} // namespace warmgate::router
