#include "router/placement.h"

#include <algorithm>
#include <tuple>

namespace warmgate::router {
namespace {

using journal::EndpointState;

// The index counts whole blocks, so a prefix just long enough to gate may look a block short.
bool longEnough(size_t length, const Call& call, const Endpoint& endpoint) {
  return length >= kBlockBytes && length + kBlockBytes > endpoint.minShared(call);
}

} // namespace

Result<Endpoint*, journal::Code> Placement::choose(const Call& call) const {
  Endpoint* best = bestOwn(call);
  if (best != nullptr && best->isFit() && hasRoom(*best, call)) {
    return best;
  }
  Endpoint* last_resort = best;
  for (const config::Fallback& fallback : call.route->fallback) {
    if (!isCandidate(call, fallback.endpoint)) {
      continue;
    }
    Endpoint& spare = fleet_[fallback.endpoint];
    if (spare.isFit() && hasRoom(spare, call) &&
        (best == nullptr || shouldLeave(*best, fallback, call))) {
      return &spare;
    }
    last_resort = last_resort != nullptr ? last_resort : &spare;
  }
  if (last_resort != nullptr) {
    return last_resort;
  }
  const bool any_loading = std::ranges::any_of(call.route->allEndpoints(), [this](EndpointId id) {
    return fleet_[id].probedState() == EndpointState::Loading;
  });
  return fail(any_loading ? journal::Code::EngineLoading : journal::Code::EngineUnavailable);
}

bool Placement::isCandidate(const Call& call, EndpointId endpoint) const {
  const Endpoint& at = fleet_[endpoint];
  return at.takesCalls() && serves(at.engine(), call.api) &&
         call.pinned.value_or(endpoint) == endpoint &&
         std::ranges::count(call.failed_at, endpoint) == 0;
}

bool Placement::hasRoom(const Endpoint& endpoint, const Call& call) const {
  return endpoint.canSendNow(call) || room_.canQueue(call);
}

Endpoint* Placement::bestOwn(const Call& call) const {
  const std::vector<size_t>& own = call.route->endpoints;
  const auto failures = std::ranges::count_if(
      call.failed_at, [&own](EndpointId id) { return std::ranges::count(own, id) > 0; });
  if (static_cast<size_t>(failures) > call.route->retries) {
    return nullptr;
  }
  if (own.size() == 1) {
    return isCandidate(call, own[0]) ? &fleet_[own[0]] : nullptr;
  }
  const bool can_queue = room_.canQueue(call);
  Endpoint* best = nullptr;
  std::tuple<bool, Duration, bool, bool, size_t, ptrdiff_t> best_rank;
  for (size_t i = 0; i < own.size(); ++i) {
    // The first of equals wins, so the start rotates.
    Endpoint& endpoint = fleet_[own[(call.id + i) % own.size()]];
    if (!isCandidate(call, endpoint.id())) {
      continue;
    }
    const size_t placed =
        call.fingerprint ? context_.index.placedLength(*call.fingerprint, endpoint.id()) : 0;
    const bool worth_queueing = can_queue && !endpoint.throttle().isNarrowed();
    const std::tuple rank(
        !endpoint.health().isEjected(), -endpoint.throttle().pauseLeft(context_.now),
        endpoint.probed(), worth_queueing || endpoint.canSendNow(call),
        longEnough(placed, call, endpoint) ? placed : 0, -static_cast<ptrdiff_t>(endpoint.calls()));
    if (best == nullptr || rank > best_rank) {
      best = &endpoint;
      best_rank = rank;
    }
  }
  return best;
}

bool Placement::shouldLeave(const Endpoint& own, const config::Fallback& fallback,
                            const Call& call) const {
  if (own.health().isEjected()) {
    return true;
  }
  // Without `after`, a fallback is for outages and not for load.
  if (!hasRoom(own, call) && fallback.after) {
    return true;
  }
  return own.throttle().pauseLeft(context_.now) > fallback.after.value_or(Duration::zero());
}

Endpoint* Placement::takeOverflow(Call& call) const {
  const config::Fallback& fallback = *nextOverflow(call);
  call.next_overflow = &fallback - call.route->fallback.data() + 1;
  Endpoint& spare = fleet_[fallback.endpoint];
  return isCandidate(call, spare.id()) && spare.isFit() ? &spare : nullptr;
}

void Placement::record(Call& call, const Endpoint& endpoint) {
  const std::vector<config::Fallback>& fallbacks = call.route->fallback;
  const auto fallback = std::ranges::find(fallbacks, endpoint.id(), &config::Fallback::endpoint);
  if (fallback != fallbacks.end()) {
    call.next_overflow = std::max<size_t>(call.next_overflow, fallback - fallbacks.begin() + 1);
  } else if (call.route->endpoints.size() > 1 && longEnough(call.length(), call, endpoint)) {
    context_.index.recordPlaced(*call.fingerprint, endpoint.id());
  }
}

} // namespace warmgate::router
