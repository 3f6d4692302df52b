#pragma once

#include "router/endpoint/endpoints.h"

namespace warmgate::router {

// Pairs an endpoint whose role is prefill with one of the pool that can decode. A call leaves only
// when both have a permit, so no prompt is computed that has nowhere to go.
class Pairing {
public:
  // A request that needs a decoder.
  struct Need {
    const Endpoint& prefill;
    const Pool& pool;
    const Request& request;
    std::span<const EndpointId> failed_at;

    static Need of(const Endpoint& at, const Call& call) {
      return {at, *call.pool, *call.request, call.retries.failed_at};
    }
  };

  explicit Pairing(const Endpoints& endpoints) : endpoints_(endpoints) {}

  void onPrefilled(Endpoint& prefill, Call& call, bool has_handed_off, MonoTime now) const;
  // Its decoder has answered, or has no more need of its KV.
  void endHandOff(Call& call) const;
  // The engines that can take it whole, and at which so little of its prompt is cold that a
  // hand-off would cost more than it spares.
  std::vector<EndpointId> whereItGoesWhole(const Call& call) const;
  // Whether the endpoint's role and its paths let a call be placed there.
  bool mayBegin(const Endpoint& endpoint, const Call& call) const;
  // Whether the endpoint would only prefill the call, and hand it to a decoder.
  bool splits(const Endpoint& endpoint, const Call& call) const;
  // Whether the call needs a decoder, and no suitable one is up.
  bool lacksDecoder(const Endpoint& endpoint, const Call& call) const;
  // Whether the call needs a decoder, and no suitable one has a permit.
  bool awaitsDecoder(const Endpoint& endpoint, const Call& call) const;
  bool canServe(const Endpoint& endpoint, const Call& call) const {
    return endpoint.status.takesCalls() && !lacksDecoder(endpoint, call);
  }
  // The first queued call that is not waiting for a decoder, or null.
  Call* nextToSend(const Endpoint& endpoint, MonoTime now) const;
  // The decoder that should be quickest, preferring those with a permit and with memory for the
  // prompt. Null if none suits.
  Endpoint* chooseDecoder(const Need& need, uint64_t turn) const;

private:
  config::Role roleFor(const Endpoint& endpoint, const Call& call) const;
  double slownessOf(const Endpoint& decoder, const Pool& pool, MonoTime now) const;
  // Returns a predicate: whether a decoder may be sent the request now.
  auto readiness(const Need& need) const;

  const Endpoints& endpoints_;
};

} // namespace warmgate::router
