#include "router/placement/placement.h"

#include <algorithm>
#include <tuple>

#include "router/placement/form_policy.h"

namespace warmgate::router {
namespace {

using config::Policy;
using journal::Code;
using journal::EndpointState;

// Of the endpoints whose cost is within noise of the lowest, the one with most of the prompt.
// Rendezvous hashing decides among equals.
const Estimate& cheapest(const Call& call, const CostModel& costs,
                         const std::vector<Estimate>& estimates) {
  const Estimate lowest = std::ranges::min(estimates, {}, &Estimate::cost);
  const uint64_t prefix = rendezvousKeyOf(call, costs.path());
  return *std::ranges::max_element(estimates, {}, [&](const Estimate& estimate) {
    const uint64_t score = openHash({}, prefix ^ estimate.endpoint->status.salt());
    return std::tuple(!isClearlyBelow(lowest.ttft, estimate.cost() - lowest.interference),
                      estimate.cached / kBlockBytes, score);
  });
}

} // namespace

Result<Endpoint*, Code> Placement::choose(Call& call) {
  const Pool& pool = *call.pool;
  call.whole_at = pairing_.whereItGoesWhole(call);
  // A failure still counts after its endpoint has left the pool.
  const auto failures = std::ranges::count_if(
      call.retries.failed_at, [&](EndpointId id) { return pool.fallback(id) == nullptr; });
  const bool may_try_own = static_cast<size_t>(failures) <= call.route().retries &&
                           (!call.pinned || pool.fallback(*call.pinned) == nullptr);
  std::vector<Endpoint*> own;
  Endpoint* best = may_try_own && !call.pinned ? pickFromSample(call) : nullptr;
  if (may_try_own && best == nullptr) {
    // A pinned call stays with its endpoint, even if that has left the pool.
    own = bestOf(call.pinned ? std::span(&*call.pinned, 1) : std::span(pool.members()), call)
              .endpoints;
    best = own.empty() ? nullptr : pick(call, own, own.size());
  }
  if (best != nullptr && canTake(*best, call)) {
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
  const bool own_takes_calls = too_slow || (own != nullptr && pairing_.canServe(*own, call));
  Endpoint* last_resort = nullptr;
  for (const Pool::Fallback& fallback : call.pool->fallbacks()) {
    Endpoint& spare = endpoints_[fallback.endpoint];
    if (!isEligible(spare, call)) {
      continue;
    }
    // Without `after`, a fallback is for outages and not for load.
    const bool is_wanted = too_slow ? fallback.after.has_value()
                                    : !own_takes_calls || shouldLeave(*own, fallback, call);
    if (is_wanted && spare.isFitFor(call) && admission_.canSendOrQueue(spare, call)) {
      return &spare;
    }
    const bool is_better = last_resort == nullptr
                               ? own == nullptr || spare.status.takesCalls()
                               : spare.status.takesCalls() && !last_resort->status.takesCalls();
    last_resort = !own_takes_calls && is_better ? &spare : last_resort;
  }
  return last_resort;
}

bool Placement::shouldLeave(const Endpoint& own, const Pool::Fallback& fallback,
                            const Call& call) const {
  return own.isSuspectFor(call) || (!admission_.canSendOrQueue(own, call) && fallback.after) ||
         own.pauseLeft(call) > fallback.after.value_or(Duration::zero());
}

bool Placement::isEligible(const Endpoint& endpoint, const Call& call) const {
  return servesInSomeForm(endpoint, call) &&
         (call.pinned ? *call.pinned == endpoint.id : pairing_.mayBegin(endpoint, call)) &&
         std::ranges::count(call.retries.failed_at, endpoint.id) == 0;
}

// If no endpoint lists a model, their lists say nothing: it may be an alias, or load on demand.
bool Placement::isListed(const Call& call) const {
  const std::string& model = call.model();
  const auto search = [&] {
    return std::ranges::any_of(call.pool->members(), [&](EndpointId id) {
      return endpoints_[id].status.lists(model) == true;
    });
  };
  if (call.pinned || call.pool->members().size() <= CandidateSampler::kLargestUnsampledPool) {
    return !call.pinned && search();
  }
  Pool::Memory& memory = call.pool->memory();
  if (memory.listings != endpoints_.listings || memory.model != model) {
    memory.model = model;
    memory.listings = endpoints_.listings;
    memory.is_listed = search();
  }
  return memory.is_listed;
}

bool Placement::hasLongerContext(const Call& call, size_t context) const {
  return context != SIZE_MAX && std::ranges::any_of(call.pool->members(), [&](EndpointId id) {
           return endpoints_[id].isFit() && endpoints_[id].contextFor(call) > context;
         });
}

bool Placement::canMoveTo(const Endpoint& endpoint, const Call& call) const {
  return call.pool->isMember(endpoint.id) && isEligible(endpoint, call) &&
         endpoint.isFitFor(call) && endpoint.laneHasPermit(call) &&
         !pairing_.awaitsDecoder(endpoint, call) &&
         !hasLongerContext(call, endpoint.contextFor(call)) &&
         (!endpoint.status.lacks(call.model()) || !isListed(call));
}

Endpoint* Placement::pickFromSample(Call& call) {
  const size_t size = call.pool->members().size();
  if (size <= CandidateSampler::kLargestUnsampledPool) {
    return nullptr;
  }
  const Best best = bestOf(sampler_.of(call, isListed(call)), call);
  return !best.endpoints.empty() && best.readiness == Readiness() ? pick(call, best.endpoints, size)
                                                                  : nullptr;
}

bool Placement::staysAt(const Endpoint& leaving, const Call& call) const {
  if (call.length() < kBlockBytes) {
    return false;
  }
  const PrefixIndex::Path path = index_.pathOf(*call.fingerprint);
  const size_t here = leaving.warmLength(path);
  const size_t worth = std::max(leaving.minShared(call), call.length() / 16);
  return here >= worth && 2 * here >= call.length() &&
         std::ranges::none_of(call.pool->members(), [&](EndpointId id) {
           return endpoints_[id].isFit() && endpoints_[id].warmLength(path) + worth > here;
         });
}

Placement::Best Placement::bestOf(std::span<const EndpointId> candidates, const Call& call) const {
  const bool filters_by_model = call.pool->members().size() > 1 && isListed(call);
  const bool can_queue = waits_.canQueue(call);
  Best best;
  best.endpoints.reserve(candidates.size());
  for (const EndpointId id : candidates) {
    Endpoint& endpoint = endpoints_[id];
    if (!isEligible(endpoint, call) || (filters_by_model && endpoint.status.lacks(call.model()))) {
      continue;
    }
    const bool serves = pairing_.canServe(endpoint, call) &&
                        (!endpoint.status.isLeaving() || staysAt(endpoint, call));
    const Readiness readiness{.serves = serves,
                              .serves_or_is_loading =
                                  serves || endpoint.state() == EndpointState::Loading,
                              .may_have_model = !endpoint.status.refuses(call.model()),
                              .is_not_suspect = !endpoint.isSuspectFor(call),
                              .is_not_ejected = !endpoint.outliers.isEjected(),
                              .context = endpoint.contextFor(call),
                              .negated_pause = -endpoint.pauseLeft(call),
                              .is_checked = endpoint.status.isChecked(),
                              .can_send_or_queue = (can_queue && !endpoint.isNarrowedFor(call)) ||
                                                   admission_.canSendNow(endpoint, call),
                              .is_warm = !endpoint.warmup.isWarming()};
    if (best.endpoints.empty() || readiness > best.readiness) {
      best.endpoints.clear();
      best.readiness = readiness;
    }
    if (readiness == best.readiness) {
      best.endpoints.push_back(&endpoint);
    }
  }
  return best;
}

Endpoint* Placement::pick(Call& call, const std::vector<Endpoint*>& endpoints, size_t choices) {
  const CostModel costs = costsOf(call, endpoints);
  const std::optional<Duration> slo = sloTimeLeft(call, clock_.now);
  std::vector<Estimate> estimates;
  estimates.reserve(endpoints.size());
  for (Endpoint* endpoint : endpoints) {
    const Estimate estimate = costs.at(*endpoint);
    call.reachable = std::max(call.reachable, estimate.cached);
    if (!slo || !estimate.measured || !endpoint->status.takesCalls() ||
        !isClearlyBelow(static_cast<double>(slo->count()), estimate.ttft)) {
      estimates.push_back(estimate);
    }
  }
  if (estimates.size() <= 1) {
    return estimates.empty() ? nullptr : estimates[0].endpoint;
  }
  if (call.route().policy == Policy::Prefix) {
    const Estimate& chosen = cheapest(call, costs, estimates);
    const auto growth = replication_.onPlaced(call, costs, estimates, chosen,
                                              choices - (endpoints.size() - estimates.size()));
    return growth ? grow(call, *growth, chosen.endpoint) : chosen.endpoint;
  }
  Pool::Memory& memory = call.pool->memory();
  const auto load_then_turn = [&](const Estimate& estimate) {
    const size_t load =
        call.route().policy == Policy::LeastLoad ? estimate.endpoint->callsOfAllGateways() : 0;
    return std::pair(load, memory.last_turns[estimate.endpoint->id]);
  };
  Endpoint* chosen = std::ranges::min(estimates, {}, load_then_turn).endpoint;
  memory.last_turns[chosen->id] = ++memory.turns;
  return chosen;
}

Endpoint* Placement::grow(const Call& call, const ReplicationPolicy::Growth& growth,
                          Endpoint* chosen) {
  const size_t length = call.prompt().cutAt(std::min(growth.length, call.request->shareable));
  Endpoint& replica = *growth.endpoint;
  // At a metered endpoint the call itself warms the replica, which costs nothing more.
  if (!call.isGated() || length < replica.minShared(call) || replica.status.isMetered() ||
      !replica.hasSparePermit() || !call.request->isWorthKeeping() ||
      !replica.view.policyFor(*call.pool, *call.request).isHarmless(length)) {
    return &replica;
  }
  replica.warmup.run({.cause = journal::PrewarmCause::Spread,
                      .pool = call.pool,
                      .request = call.request,
                      .length = length,
                      .sender = call.id,
                      .worker = call.worker});
  return chosen;
}

Endpoint* Placement::takeOverflow(Call& call) const {
  const Pool::Fallback* fallback = nextOverflow(call);
  if (fallback == nullptr) {
    return nullptr; // It has left the pool.
  }
  passFallbacks(call, fallback->endpoint);
  Endpoint& spare = endpoints_[fallback->endpoint];
  return isEligible(spare, call) && spare.isFitFor(call) ? &spare : nullptr;
}

void Placement::passFallbacks(Call& call, EndpointId endpoint) {
  if (const Pool::Fallback* fallback = call.pool->fallback(endpoint)) {
    size_t& next = call.retries.next_overflow;
    next = std::max<size_t>(next, fallback - call.pool->fallbacks().data() + 1);
  }
}

} // namespace warmgate::router
