#pragma once

#include "router/endpoint/membership.h"
#include "router/placement/cost_model.h"
#include "router/placement/candidate_sampler.h"
#include "router/placement/replication_policy.h"

namespace warmgate::router {

// Chooses among the endpoints of a call's route that it has not failed at.
class Placement {
public:
  Placement(const Fleet& fleet, Context& context, const WaitRegistry& room)
      : fleet_(fleet), context_(context), room_(room), shortlist_(fleet, context) {}

  void configure();
  // The best of the route's own endpoints by its policy, or a fallback if none is fit. If none
  // takes calls, it is one to wait at. Otherwise gives the code to refuse with.
  Result<Endpoint*, journal::Code> choose(Call& call);
  // The fallback whose `after` a queued call has reached, if that is fit to take it.
  Endpoint* takeOverflow(Call& call) const;
  bool hasRoom(const Endpoint& endpoint, const Call& call) const;
  // Whether it is one of the route's own endpoints, and could serve the call.
  bool canMoveTo(const Endpoint& endpoint, const Call& call) const;
  // The fallbacks up to this one will not be offered to the call again.
  static void passFallbacks(Call& call, const Endpoint& endpoint);

private:
  struct Best {
    std::vector<Endpoint*> endpoints;
    bool is_ideal = false;
  };

  // What `isListed` last found by a search.
  struct Listing {
    std::string model;
    uint64_t listings = 0;
    bool is_listed = false;
  };

  bool canServe(const Call& call, EndpointId endpoint) const;
  bool isListed(const Call& call) const;
  bool mayTryOwn(const Call& call) const;
  // Null if the route is small, or its shortlist has no endpoint that is good in every way.
  Endpoint* pickFromShortlist(Call& call);
  // Those that could serve it, and are in the best state.
  Best bestOf(std::span<const EndpointId> candidates, const Call& call) const;
  // Null if none can meet the route's `slo`. They stand for so many `rivals`.
  Endpoint* pick(Call& call, const std::vector<Endpoint*>& endpoints, size_t rivals);
  // Gives the endpoint for the call, which is the new replica if no pre-warm can go there.
  static Endpoint* grow(const Call& call, const ReplicationPolicy::Growth& growth, Endpoint* chosen);
  Endpoint* fallbackFor(const Call& call, const Endpoint* own, bool too_slow) const;
  bool shouldLeave(const Endpoint& own, const config::Fallback& fallback, const Call& call) const;

  const Fleet& fleet_;
  Context& context_;
  const WaitRegistry& room_;
  CandidateSampler shortlist_;
  ReplicationPolicy spreader_;
  mutable std::map<const config::Route*, Listing> listings_;         // For large routes.
  std::map<std::string, std::map<EndpointId, uint64_t>> last_turns_; // By route.
  uint64_t turns_ = 0;
};

} // namespace warmgate::router
