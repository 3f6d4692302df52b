#pragma once

#include "router/placement/candidate_sampler.h"
#include "router/placement/replication_policy.h"

namespace warmgate::router {

// Chooses among the endpoints of a call's pool that it has not failed at.
class Placement {
public:
  Placement(const Clock& clock, const PrefixIndex& index, const WaitRegistry& waits,
            const Endpoints& endpoints, const Pairing& pairing, const Admission& admission)
      : clock_(clock), index_(index), waits_(waits), endpoints_(endpoints), pairing_(pairing),
        admission_(admission), sampler_(endpoints, index) {}

  // The best of the pool's members by the route's policy, or a fallback if none is fit. If none
  // takes calls, it is one to wait at. Otherwise gives the code to refuse with.
  Result<Endpoint*, journal::Code> choose(Call& call);
  // Whether it is fit, has a decoder if it needs one, and can send the call or let it wait.
  bool canTake(const Endpoint& endpoint, const Call& call) const {
    return endpoint.isFitFor(call) && !pairing_.lacksDecoder(endpoint, call) &&
           admission_.canSendOrQueue(endpoint, call);
  }
  // The fallback whose `after` a queued call has reached, if that is fit to take it.
  Endpoint* takeOverflow(Call& call) const;
  // Whether it is a member of the call's pool, and could serve the call.
  bool canMoveTo(const Endpoint& endpoint, const Call& call) const;
  CostModel costsOf(const Call& call, std::span<Endpoint* const> among) const {
    return {call, among, admission_, index_, clock_.now};
  }
  // The fallbacks up to this one will not be offered to the call again.
  static void passFallbacks(Call& call, EndpointId endpoint);

private:
  // How ready an endpoint is for a call. The first field counts most, and the defaults are the
  // best.
  struct Readiness {
    bool serves = true;
    bool serves_or_is_loading = true;
    bool may_have_model = true;
    bool is_not_suspect = true;
    bool is_not_ejected = true;
    size_t context = SIZE_MAX;
    Duration negated_pause{};
    bool is_checked = true;
    bool can_send_or_queue = true;
    bool is_warm = true;

    auto operator<=>(const Readiness&) const = default;
  };

  struct Best {
    std::vector<Endpoint*> endpoints;
    Readiness readiness;
  };

  bool isEligible(const Endpoint& endpoint, const Call& call) const;
  bool hasLongerContext(const Call& call, size_t context) const;
  // Whether only this endpoint has most of the prompt.
  bool staysAt(const Endpoint& leaving, const Call& call) const;
  bool isListed(const Call& call) const;
  // The members that could serve it, and are most ready to.
  Best bestOf(std::span<const EndpointId> candidates, const Call& call) const;
  // Null if the pool is small, or the sample has no endpoint that is ready in every way.
  Endpoint* pickFromSample(Call& call);
  // Null if none can meet the route's `slo`. `endpoints` may be a sample of `choices` endpoints.
  Endpoint* pick(Call& call, const std::vector<Endpoint*>& endpoints, size_t choices);
  // Pre-warms a new replica and returns `chosen`. If it cannot, the call goes to the replica.
  static Endpoint* grow(const Call& call, const ReplicationPolicy::Growth& growth,
                        Endpoint* chosen);
  Endpoint* fallbackFor(const Call& call, const Endpoint* own, bool too_slow) const;
  bool shouldLeave(const Endpoint& own, const Pool::Fallback& fallback, const Call& call) const;

  const Clock& clock_;
  const PrefixIndex& index_;
  const WaitRegistry& waits_;
  const Endpoints& endpoints_;
  const Pairing& pairing_;
  const Admission& admission_;
  CandidateSampler sampler_;
  ReplicationPolicy replication_;
};

} // namespace warmgate::router
