#pragma once

#include "router/placement/placement.h"

namespace warmgate::router {

// Takes calls to endpoints, and from one to another when theirs is lost or another would be sooner.
class Scheduler {
public:
  Scheduler(const Fleet& fleet, Placement& placement, Context& context, WaitRegistry& room)
      : fleet_(fleet), placement_(placement), context_(context), room_(room) {}

  // These take a loose call that is assigned nowhere.
  void place(Call& call);
  void admit(Call& call, Endpoint& endpoint);
  // A second failure suggests a cause that endpoints share, so further retries wait a little.
  void retry(Call& call, Endpoint& endpoint);

  void onDeadline(Call& call, Endpoint& endpoint);
  // Waits grow longer than predicted with no event to tell of it.
  void reviewQueues();
  // Ends each event that concerned this endpoint.
  void settle(Endpoint& concerned);

private:
  void displaceFor(const Call& call);
  // Moves queued calls to an endpoint that has permits to spare.
  void fill(Endpoint& spare);
  Call* bestToMove(Endpoint& spare);
  // Of some calls in a row, which have `ahead` others before them in the queue.
  Call* firstToGain(const std::vector<Call*>& calls, size_t ahead, Endpoint& from,
                    Endpoint& spare) const;
  void scheduleReview();

  const Fleet& fleet_;
  Placement& placement_;
  Context& context_;
  WaitRegistry& room_;
  std::optional<MonoTime> review_at_;
  EndpointId last_looked_at_ = 0;
};

} // namespace warmgate::router
