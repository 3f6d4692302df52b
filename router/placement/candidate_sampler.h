#pragma once

#include "router/endpoint/endpoints.h"

namespace warmgate::router {

// The key by which equal endpoints are ranked for a call, in rendezvous hashing. It is a hash of
// the first text that is new to the fleet, so a common opening does not decide, and a burst has the
// same key at every gateway.
uint64_t rendezvousKeyOf(const Call& call, const PrefixIndex::Path& path);

// Picks a few of a large pool's members that are likely to include the best for a call, so that
// placing it costs the same however many there are.
class CandidateSampler {
public:
  static constexpr size_t kLargestPoolWithout = 32;

  CandidateSampler(const Endpoints& endpoints, const PrefixIndex& index)
      : endpoints_(endpoints), index_(index) {}

  // It is valid until the next. With `goes_by_lists`, an endpoint must not lack the call's model.
  std::span<const EndpointId> of(const Call& call, bool goes_by_lists);

private:
  void add(EndpointId endpoint);

  const Endpoints& endpoints_;
  const PrefixIndex& index_;
  std::vector<EndpointId> chosen_;
};

} // namespace warmgate::router
