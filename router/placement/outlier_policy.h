#pragma once

#include "router/endpoint/endpoints.h"
#include "router/endpoint/lifecycle.h"

namespace warmgate::router {

// Judges an endpoint against its siblings. What fails everywhere is the call's fault, and what
// fails only there is the endpoint's.
class OutlierPolicy {
public:
  OutlierPolicy(const Clock& clock, Counters& counters, const Endpoints& endpoints,
                Lifecycle& lifecycle)
      : clock_(clock), counters_(counters), endpoints_(endpoints), lifecycle_(lifecycle) {}

  // For each attempt that has failed, once its endpoint has let go of the call.
  void onFailure(Call& call, Endpoint& endpoint, const UpstreamError& error, bool retries);
  // The call has had its answer, so the endpoints that failed it were at fault.
  void onAnswered(Call& call);
  // Unless too much of the call's pool would then be out.
  void eject(const Call& call, Endpoint& endpoint, const ModelLanes::Lane& lane,
             const OutlierDetector::Strike& last);
  // Whether another endpoint is fit to take over such calls from this one.
  bool hasFitSibling(const Call& call, const Endpoint& endpoint) const;

private:
  // Whether a sibling does well while this endpoint fails.
  bool standsOut(const Call& call, const Endpoint& endpoint, const OutlierDetector& own) const;
  bool isTooMuchOut(const Call& call, const Endpoint& endpoint) const;
  void blame(const Call& call, Endpoint& endpoint, const ModelLanes::Lane& lane,
             const OutlierDetector::Strike& strike);

  const Clock& clock_;
  Counters& counters_;
  const Endpoints& endpoints_;
  Lifecycle& lifecycle_;
};

} // namespace warmgate::router
