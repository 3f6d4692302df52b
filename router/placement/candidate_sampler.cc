#include "router/placement/candidate_sampler.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kHolders = 6;
constexpr size_t kFromRing = 6;
constexpr size_t kRoundRobin = 4;
constexpr size_t kRoundRobinWithoutPrefixes = 16;

} // namespace

uint64_t rendezvousKeyOf(const Call& call, const PrefixIndex::Path& path) {
  return openHash(call.fingerprint ? call.prompt().blockFrom(path.known())
                                   : call.request->body.substr(0, kBlockBytes));
}

std::span<const EndpointId> CandidateSampler::of(const Call& call, bool filters_by_model) {
  const std::vector<EndpointId>& own = call.pool->members();
  const size_t turn = call.pool->memory().samples++;
  chosen_.clear();
  if (call.route().policy != config::Policy::Prefix) {
    for (size_t i = 0; i < kRoundRobinWithoutPrefixes; ++i) {
      add(own[(turn + i) % own.size()]);
    }
    return chosen_;
  }

  const PrefixIndex::Path path =
      call.length() >= kBlockBytes ? index_.pathOf(*call.fingerprint) : PrefixIndex::Path();
  // Another route may send the same prompts to other endpoints.
  path.sampleHolders(
      kHolders, turn, [&](EndpointId id) { return call.pool->isMember(id); }, chosen_);
  const auto& ring = call.pool->ring();
  const size_t first =
      std::ranges::lower_bound(ring, std::pair(rendezvousKeyOf(call, path), EndpointId{})) -
      ring.begin();
  size_t fewest_calls = SIZE_MAX;
  for (size_t i = 0; i < kFromRing; ++i) {
    const EndpointId drawn = ring[(first + i) % ring.size()].second;
    if (const Endpoint& endpoint = endpoints_[drawn];
        endpoint.isFit() && !endpoint.warmup.isWarming() &&
        (!filters_by_model || !endpoint.status.lacks(call.model()))) {
      fewest_calls = std::min(fewest_calls, endpoint.callsOfAllGateways());
    }
    add(drawn);
  }
  // Once the ring's candidates are busy, round robin spreads calls with one key over the pool.
  for (size_t i = 0; i < kRoundRobin && fewest_calls > 0; ++i) {
    if (const EndpointId next = own[(turn * kRoundRobin + i) % own.size()];
        endpoints_[next].callsOfAllGateways() < fewest_calls) {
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

} // namespace warmgate::router
