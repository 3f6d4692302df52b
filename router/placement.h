#pragma once

#include "router/fleet.h"

namespace warmgate::router {

// Chooses among the endpoints of a call's route that it has not failed at.
class Placement {
public:
  Placement(const Fleet& fleet, Context& context, const WaitingRoom& room)
      : fleet_(fleet), context_(context), room_(room) {}

  // Calls that share a long prefix go to the same endpoint, and others to the least loaded. A
  // fallback is for when none is fit. If none takes calls, gives the code to refuse with.
  Result<Endpoint*, journal::Code> choose(const Call& call) const;
  // The fallback whose `after` a queued call has reached, if that is fit to take it.
  Endpoint* takeOverflow(Call& call) const;
  bool hasRoom(const Endpoint& endpoint, const Call& call) const;
  // When the call is placed and not when it answers, or a burst would scatter.
  void record(Call& call, const Endpoint& endpoint);

private:
  bool isCandidate(const Call& call, EndpointId endpoint) const;
  Endpoint* bestOwn(const Call& call) const;
  bool shouldLeave(const Endpoint& own, const config::Fallback& fallback, const Call& call) const;

  const Fleet& fleet_;
  Context& context_;
  const WaitingRoom& room_;
};

} // namespace warmgate::router
