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
  static constexpr size_t kLargestUnsampledPool = 32;

  CandidateSampler(const Endpoints& endpoints, const PrefixIndex& index)
      : endpoints_(endpoints), index_(index) {}

  // The result is valid until the next call. With `filters_by_model`, model lists are heeded.
  std::span<const EndpointId> of(const Call& call, bool filters_by_model);

private:
  void add(EndpointId endpoint);

  const Endpoints& endpoints_;
  const PrefixIndex& index_;
  std::vector<EndpointId> chosen_;
};

} // namespace warmgate::router
