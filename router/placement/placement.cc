#include "router/placement/placement.h"

#include <algorithm>
#include <tuple>

namespace warmgate::router {
namespace {

using config::Policy;
using journal::Code;
using journal::EndpointState;

// Of the endpoints whose cost is within noise of the lowest, the one with most of the prompt.
// Equals draw lots.
const Estimate& cheapest(const Call& call, const CostModel& costs,
                        const std::vector<Estimate>& estimates) {
  const Estimate lowest = std::ranges::min(estimates, {}, &Estimate::cost);
  const uint64_t prefix = lotOf(call, costs.path());
  return *std::ranges::max_element(estimates, {}, [&](const Estimate& estimate) {
    const uint64_t lot = openHash({}, prefix ^ estimate.endpoint->salt());
    return std::tuple(!isClearlyBelow(lowest.ttft, estimate.cost() - lowest.interference),
                      estimate.cached / kBlockBytes, lot);
  });
}

} // namespace

void Placement::configure() {
  shortlist_.configure();
  listings_.clear();
  last_turns_.clear();
}

Result<Endpoint*, Code> Placement::choose(Call& call) {
  std::vector<Endpoint*> own;
  const bool may_try_own = mayTryOwn(call);
  Endpoint* best = may_try_own ? pickFromShortlist(call) : nullptr;
  if (may_try_own && best == nullptr) {
    own = bestOf(call.route->endpoints, call).endpoints;
    best = own.empty() ? nullptr : pick(call, own, own.size());
  }
  if (best != nullptr && best->isFit() && !best->lacksDecoder(call) && hasRoom(*best, call)) {
    return best;
  }
  const bool too_slow = best == nullptr && !own.empty();
  if (Endpoint* spare = fallbackFor(call, best, too_slow)) {
    return spare;
  }
  if (best != nullptr) {
    return best;
  }
  return fail(too_slow ? Code::SloUnreachable : Code::EngineUnavailable);
}

Endpoint* Placement::fallbackFor(const Call& call, const Endpoint* own, bool too_slow) const {
  const bool own_takes_calls = too_slow || (own != nullptr && own->canServe(call));
  Endpoint* last_resort = nullptr;
  for (const config::Fallback& fallback : call.route->fallback) {
    Endpoint& spare = fleet_[fallback.endpoint];
    if (!canServe(call, spare.id())) {
      continue;
    }
    // Without `after`, a fallback is for outages and not for load.
    const bool is_wanted = too_slow ? fallback.after.has_value()
                                    : !own_takes_calls || shouldLeave(*own, fallback, call);
    if (is_wanted && spare.isFit() && hasRoom(spare, call)) {
      return &spare;
    }
    const bool is_better = last_resort == nullptr
                               ? own == nullptr || spare.takesCalls()
                               : spare.takesCalls() && !last_resort->takesCalls();
    last_resort = !own_takes_calls && is_better ? &spare : last_resort;
  }
  return last_resort;
}

bool Placement::shouldLeave(const Endpoint& own, const config::Fallback& fallback,
                            const Call& call) const {
  return own.health().isEjected() || (!hasRoom(own, call) && fallback.after) ||
         own.throttle().pauseLeft(context_.now) > fallback.after.value_or(Duration::zero());
}

bool Placement::canServe(const Call& call, EndpointId endpoint) const {
  return serves(fleet_[endpoint].engine(), call.api) &&
         (call.pinned || fleet_[endpoint].mayBegin(call)) &&
         call.pinned.value_or(endpoint) == endpoint &&
         std::ranges::count(call.failed_at, endpoint) == 0;
}

// If no endpoint lists a model, their lists say nothing: it may be an alias, or load on demand.
bool Placement::isListed(const Call& call) const {
  const std::string& model = upstreamModel(*call.route, *call.request);
  const auto search = [&] {
    return std::ranges::any_of(call.route->endpoints,
                               [&](EndpointId id) { return fleet_[id].lists(model) == true; });
  };
  if (call.pinned || call.route->endpoints.size() <= CandidateSampler::kLargestRouteWithout) {
    return !call.pinned && search();
  }
  Listing& last = listings_[call.route.get()];
  if (last.listings != context_.listings || last.model != model) {
    last = {model, context_.listings, search()};
  }
  return last.is_listed;
}

bool Placement::canMoveTo(const Endpoint& endpoint, const Call& call) const {
  return shortlist_.belongs(endpoint.id(), *call.route) && canServe(call, endpoint.id()) &&
         !endpoint.awaitsDecoder(call) &&
         (endpoint.lists(upstreamModel(*call.route, *call.request)) != false || !isListed(call));
}

bool Placement::hasRoom(const Endpoint& endpoint, const Call& call) const {
  return endpoint.canSendNow(call) || room_.canQueue(call);
}

bool Placement::mayTryOwn(const Call& call) const {
  const auto failures = std::ranges::count_if(
      call.failed_at, [&](EndpointId id) { return shortlist_.belongs(id, *call.route); });
  return static_cast<size_t>(failures) <= call.route->retries;
}

Endpoint* Placement::pickFromShortlist(Call& call) {
  const size_t size = call.route->endpoints.size();
  if (size <= CandidateSampler::kLargestRouteWithout) {
    return nullptr;
  }
  const bool is_pinned_here = call.pinned && shortlist_.belongs(*call.pinned, *call.route);
  const Best best = bestOf(is_pinned_here ? std::span<const EndpointId>(&*call.pinned, 1)
                                          : shortlist_.of(call, isListed(call)),
                           call);
  return best.is_ideal ? pick(call, best.endpoints, size) : nullptr;
}

Placement::Best Placement::bestOf(std::span<const EndpointId> candidates, const Call& call) const {
  using Rank = std::tuple<bool, bool, bool, Duration, bool, bool, bool>;
  constexpr Rank kIdeal(true, true, true, Duration::zero(), true, true, true);
  const bool goes_by_lists = call.route->endpoints.size() > 1 && isListed(call);
  const bool can_queue = room_.canQueue(call);
  std::vector<Endpoint*> best;
  best.reserve(candidates.size());
  Rank best_rank;
  for (const EndpointId id : candidates) {
    Endpoint& endpoint = fleet_[id];
    if (!canServe(call, id) ||
        (goes_by_lists && endpoint.lists(upstreamModel(*call.route, *call.request)) == false)) {
      continue;
    }
    const bool worth_queueing = can_queue && !endpoint.throttle().isNarrowed();
    const bool takes_it = endpoint.canServe(call);
    const Rank rank(takes_it, takes_it || endpoint.state() == EndpointState::Loading,
                    !endpoint.health().isEjected(), -endpoint.throttle().pauseLeft(context_.now),
                    endpoint.probed(), worth_queueing || endpoint.canSendNow(call),
                    !endpoint.isWarming());
    if (best.empty() || rank > best_rank) {
      best.clear();
      best_rank = rank;
    }
    if (rank == best_rank) {
      best.push_back(&endpoint);
    }
  }
  return {std::move(best), best_rank == kIdeal};
}

Endpoint* Placement::pick(Call& call, const std::vector<Endpoint*>& endpoints, size_t rivals) {
  const CostModel costs(call, endpoints, context_);
  const std::optional<Duration> slo = sloTimeLeft(call, context_.now);
  std::vector<Estimate> estimates;
  estimates.reserve(endpoints.size());
  for (Endpoint* endpoint : endpoints) {
    const Estimate estimate = costs.at(*endpoint);
    call.reachable = std::max(call.reachable, estimate.cached);
    if (!slo || !estimate.measured || !endpoint->takesCalls() ||
        !isClearlyBelow(static_cast<double>(slo->count()), estimate.ttft)) {
      estimates.push_back(estimate);
    }
  }
  if (estimates.size() <= 1) {
    return estimates.empty() ? nullptr : estimates[0].endpoint;
  }
  if (call.route->policy == Policy::Prefix) {
    const Estimate& chosen = cheapest(call, costs, estimates);
    const auto growth = spreader_.onPlaced(call, costs, estimates, chosen,
                                           rivals - (endpoints.size() - estimates.size()));
    return growth ? grow(call, *growth, chosen.endpoint) : chosen.endpoint;
  }
  std::map<EndpointId, uint64_t>& last_turns = last_turns_[call.route->model];
  Endpoint* chosen = std::ranges::min(estimates, {}, [&](const Estimate& estimate) {
                       const size_t load =
                           call.route->policy == Policy::LeastLoad ? estimate.endpoint->calls() : 0;
                       return std::pair(load, last_turns[estimate.endpoint->id()]);
                     }).endpoint;
  last_turns[chosen->id()] = ++turns_;
  return chosen;
}

Endpoint* Placement::grow(const Call& call, const ReplicationPolicy::Growth& growth, Endpoint* chosen) {
  const size_t length = call.prompt().cutAt(std::min(growth.length, call.request->shareable));
  Endpoint& replica = *growth.endpoint;
  // At a metered endpoint the call itself warms the replica, which costs nothing more.
  if (!call.isGated() || length < replica.minShared(call) || replica.isMetered() ||
      !replica.hasSparePermit() || !call.request->isWorthKeeping() ||
      !replica.gate().policyFor(*call.route, *call.request).isHarmless(length)) {
    return &replica;
  }
  replica.run({.cause = journal::PrewarmCause::Spread,
               .route = call.route,
               .request = call.request,
               .length = length,
               .sender = call.id,
               .worker = call.worker});
  return chosen;
}

Endpoint* Placement::takeOverflow(Call& call) const {
  const config::Fallback& fallback = *nextOverflow(call);
  call.next_overflow = &fallback - call.route->fallback.data() + 1;
  Endpoint& spare = fleet_[fallback.endpoint];
  return canServe(call, spare.id()) && spare.isFit() ? &spare : nullptr;
}

void Placement::passFallbacks(Call& call, const Endpoint& endpoint) {
  const std::vector<config::Fallback>& fallbacks = call.route->fallback;
  const auto fallback = std::ranges::find(fallbacks, endpoint.id(), &config::Fallback::endpoint);
  if (fallback != fallbacks.end()) {
    call.next_overflow = std::max<size_t>(call.next_overflow, fallback - fallbacks.begin() + 1);
  }
}

} // namespace warmgate::router
