#include "router/placement/outlier_policy.h"

#include <algorithm>

#include "router/placement/form_policy.h"

namespace warmgate::router {
namespace {

using Blame = UpstreamError::Blame;
using Fault = OutlierDetector::Fault;
using Weight = OutlierDetector::Strike::Weight;

// For this long after a body has failed everywhere, untested failures are put down to their bodies.
constexpr Duration kBadBodiesLast = std::chrono::seconds(10);

bool canStandIn(const Endpoint& other, const Endpoint& endpoint, const Call& call) {
  const config::Role role = endpoint.status.role();
  const config::Role other_role = other.status.role();
  return &other != &endpoint && (call.request ? other.isFitFor(call) : other.isFit()) &&
         servesInSomeForm(other, call) &&
         (other_role == config::Role::Both || other_role == role || role == config::Role::Both);
}

} // namespace

void OutlierPolicy::onFailure(Call& call, Endpoint& endpoint, const UpstreamError& error,
                              bool retries) {
  const Blame at_fault = error.blame();
  if (at_fault == Blame::NotTheEndpoint || error.repeated) {
    return;
  }
  if (error.status == 404 && call.request && endpoint.status.lacks(call.modelAt(endpoint.id))) {
    endpoint.status.onRefusedUnlisted();
    return;
  }
  const bool is_of_model = !error.is_of_account && !error.at_decoder &&
                           error.code != journal::Code::UpstreamUnreachable &&
                           error.code != journal::Code::UpstreamTruncated;
  const ModelLanes::Lane lane = is_of_model ? call.attempt.lane : nullptr;
  OutlierDetector& outliers = lane ? lane->outliers : endpoint.outliers;
  // A rejection that a sibling could have tested says nothing of this endpoint by itself.
  const bool is_telling = !error.isRejection() || call.route().retries == 0;
  outliers.onFailure(clock_.now, error.body, is_telling);
  const bool had_output = !call.request || (call.decision.withholds_output && error.status == 200);
  OutlierDetector::Strike strike{
      .body = error.body,
      .sent_at = call.attempt.sent_at,
      .failed_at = call.attempt.failed_at.value_or(clock_.now),
      .fault = had_output ? Fault::ErrorAfterOutput : Fault::Error,
      .cause = (error.is_of_account ? "it refuses its own key or account: " : "its calls fail: ") +
               error.cause};
  if (at_fault == Blame::Endpoint) {
    strike.body.reset();
    blame(call, endpoint, lane, strike);
  } else if (retries) {
    call.retries.suspicions.push_back({endpoint.id, lane, std::move(strike), outliers.ask()});
  } else if (!call.retries.suspicions.empty()) {
    if (is_telling) {
      call.pool->memory().failed_everywhere_at = clock_.now;
    }
  } else if (error.is_of_account) {
    // Even the last endpoint, so that its operator is told.
    if (endpoint.status.takesCalls() && outliers.strike(strike)) {
      ++counters_.ejections;
      lifecycle_.eject(endpoint, nullptr, strike);
    }
  } else if (is_telling && !error.isAboutBody() && !(error.isRejection() && call.pinned) &&
             (had_output ||
              call.pool->memory().failed_everywhere_at <= clock_.now - kBadBodiesLast) &&
             standsOut(call, endpoint, outliers)) {
    // An engine that has begun to answer has accepted the body.
    strike.weight = had_output ? Weight::Strong : Weight::Weak;
    blame(call, endpoint, lane, strike);
  }
}

bool OutlierPolicy::standsOut(const Call& call, const Endpoint& endpoint,
                              const OutlierDetector& own) const {
  return std::ranges::any_of(call.pool->all(), [&](EndpointId id) {
    const Endpoint& other = endpoints_[id];
    const ModelLane* lane = call.request ? other.laneOf(call) : nullptr;
    return canStandIn(other, endpoint, call) &&
           !(lane != nullptr ? lane->outliers : other.outliers).failsAlongWith(own);
  });
}

void OutlierPolicy::onAnswered(Call& call) {
  for (const RetryHistory::Suspicion& proven : std::exchange(call.retries.suspicions, {})) {
    blame(call, endpoints_[proven.endpoint], proven.lane, proven.strike);
  }
}

void OutlierPolicy::blame(const Call& call, Endpoint& endpoint, const ModelLanes::Lane& lane,
                          const OutlierDetector::Strike& strike) {
  if (endpoint.status.takesCalls() && (lane ? lane->outliers : endpoint.outliers).strike(strike)) {
    eject(call, endpoint, lane, strike);
  }
}

bool OutlierPolicy::hasFitSibling(const Call& call, const Endpoint& endpoint) const {
  return std::ranges::any_of(
      call.pool->all(), [&](EndpointId id) { return canStandIn(endpoints_[id], endpoint, call); });
}

// The rest could not carry the load, and a fault that so many share is hardly their own.
bool OutlierPolicy::isTooMuchOut(const Call& call, const Endpoint& endpoint) const {
  const std::vector<EndpointId>& members = call.pool->members();
  const auto out = static_cast<size_t>(std::ranges::count_if(
      members, [this](EndpointId id) { return endpoints_[id].outliers.isEjected(); }));
  return call.pool->isMember(endpoint.id) && 2 * out >= members.size();
}

// The last fit endpoint is never ejected, since its own errors serve clients better than ours.
void OutlierPolicy::eject(const Call& call, Endpoint& endpoint, const ModelLanes::Lane& lane,
                          const OutlierDetector::Strike& last) {
  if (hasFitSibling(call, endpoint) &&
      (lane ? endpoint.lanes.watch(lane) : !isTooMuchOut(call, endpoint))) {
    ++counters_.ejections;
    lifecycle_.eject(endpoint, lane.get(), last);
  }
}

} // namespace warmgate::router
