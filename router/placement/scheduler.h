#pragma once

#include "router/placement/placement.h"

namespace warmgate::router {

// Assigns calls to endpoints, and moves waiting calls when theirs is lost or another is sooner.
class Scheduler {
public:
  Scheduler(const Clock& clock, TimerQueue& timers, Outbox& outbox, Counters& counters,
            WaitRegistry& waits, Endpoints& endpoints, const Pairing& pairing, Admission& admission,
            Placement& placement)
      : clock_(clock), timers_(timers), outbox_(outbox), counters_(counters), waits_(waits),
        endpoints_(endpoints), pairing_(pairing), admission_(admission), placement_(placement) {}

  // Gives an unassigned call the form for its pool's members. False if it must be translated first.
  bool prepare(Call& call);
  // The call has the form that it was waiting for, or cannot have it.
  void onTranslated(Call& call);

  // These three take a call that no endpoint has.
  void place(Call& call);
  void admit(Call& call, Endpoint& endpoint);
  // A second failure suggests a cause that endpoints share, so further retries wait a little.
  void retry(Call& call, Endpoint& endpoint);

  void onDeadline(Call& call, Endpoint& endpoint);
  // Runs on a timer, since no event signals that a wait has outgrown its prediction.
  void reviewQueues();
  // The epilogue of each event that concerned this endpoint: it places displaced calls, hands out
  // permits, and moves queued calls.
  void settle(Endpoint& concerned);

private:
  // False if the gateway must make that form first.
  bool useForm(Call& call, const std::optional<Form>& form);
  void displaceFor(const Call& call);
  // Lets the prefill endpoints use the permits that decoders have, the longest waiting first.
  void offerDecoders();
  // Work stealing: moves queued calls to an endpoint that has permits to spare.
  void fill(Endpoint& spare);
  Call* bestToMove(Endpoint& spare);
  // The first of `calls` that would gain by moving. They follow `ahead` others in the queue.
  Call* firstToGain(const std::vector<Call*>& calls, size_t ahead, Endpoint& from,
                    Endpoint& spare) const;
  void scheduleReview();

  const Clock& clock_;
  TimerQueue& timers_;
  Outbox& outbox_;
  Counters& counters_;
  WaitRegistry& waits_;
  Endpoints& endpoints_;
  const Pairing& pairing_;
  Admission& admission_;
  Placement& placement_;
  Timer review_;
  EndpointId last_looked_at_ = 0;
};

} // namespace warmgate::router
