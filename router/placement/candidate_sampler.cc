#include "router/placement/candidate_sampler.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kHolders = 6;
constexpr size_t kByLot = 6;
constexpr size_t kInTurn = 4;
constexpr size_t kInTurnWithoutPrefixes = 16;

} // namespace

uint64_t lotOf(const Call& call, const PrefixIndex::Path& path) {
  return openHash(call.fingerprint ? call.prompt().blockFrom(path.known())
                                   : call.request->body.substr(0, kBlockBytes));
}

CandidateSampler::Memory& CandidateSampler::memoryOf(const config::Route& route) const {
  Memory& memory = routes_[&route];
  if (memory.ring.empty()) {
    for (const EndpointId id : route.endpoints) {
      memory.ring.emplace_back(fleet_[id].salt(), id);
    }
    std::ranges::sort(memory.ring);
  }
  return memory;
}

std::span<const EndpointId> CandidateSampler::of(const Call& call, bool goes_by_lists) {
  const config::Route& route = *call.route;
  const std::vector<size_t>& own = route.endpoints;
  Memory& memory = memoryOf(route);
  const size_t turn = memory.turn++;
  chosen_.clear();
  if (route.policy != config::Policy::Prefix) {
    for (size_t i = 0; i < kInTurnWithoutPrefixes; ++i) {
      add(own[(turn + i) % own.size()]);
    }
    return chosen_;
  }

  const PrefixIndex::Path path =
      call.length() >= kBlockBytes ? context_.index.pathOf(*call.fingerprint) : PrefixIndex::Path();
  // Another route may send the same prompts to other endpoints.
  path.sampleHolders(
      kHolders, turn, [&](EndpointId id) { return belongs(id, route); }, chosen_);
  const auto& ring = memory.ring;
  const size_t first =
      std::ranges::lower_bound(ring, std::pair(lotOf(call, path), EndpointId{})) - ring.begin();
  size_t fewest_calls = SIZE_MAX;
  for (size_t i = 0; i < kByLot; ++i) {
    const EndpointId drawn = ring[(first + i) % ring.size()].second;
    if (const Endpoint& endpoint = fleet_[drawn];
        endpoint.isFit() && !endpoint.isWarming() &&
        (!goes_by_lists || endpoint.lists(upstreamModel(route, *call.request)) != false)) {
      fewest_calls = std::min(fewest_calls, endpoint.calls());
    }
    add(drawn);
  }
  // Calls that all draw one lot still reach the whole route, once its endpoints have work.
  for (size_t i = 0; i < kInTurn && fewest_calls > 0; ++i) {
    if (const EndpointId next = own[(turn * kInTurn + i) % own.size()];
        fleet_[next].calls() < fewest_calls) {
      add(next);
    }
  }
  return chosen_;
}

void CandidateSampler::add(EndpointId endpoint) {
  if (std::ranges::find(chosen_, endpoint) == chosen_.end()) {
    chosen_.push_back(endpoint);
  }
}

bool CandidateSampler::belongs(EndpointId endpoint, const config::Route& route) const {
  const std::vector<size_t>& own = route.endpoints;
  if (own.size() <= kLargestRouteWithout) {
    return std::ranges::find(own, endpoint) != own.end();
  }
  const Endpoint* known = fleet_.find(endpoint);
  return known != nullptr &&
         std::ranges::binary_search(memoryOf(route).ring, std::pair(known->salt(), endpoint));
}

} // namespace warmgate::router
