#pragma once

#include "router/endpoint/lifecycle.h"
#include "router/endpoint/pairing.h"

namespace warmgate::router {

// Decides whether a call that has been placed on an endpoint is held, sent, queued or refused, and
// hands out the endpoint's permits.
class Admission {
public:
  Admission(const Clock& clock, Outbox& outbox, Counters& counters, WaitRegistry& waits,
            Endpoints& endpoints, const Pairing& pairing, Lifecycle& lifecycle)
      : clock_(clock), outbox_(outbox), counters_(counters), waits_(waits), endpoints_(endpoints),
        pairing_(pairing), lifecycle_(lifecycle) {}

  bool canSendNow(const Endpoint& endpoint, const Call& call) const;
  // Whether the call can be sent now, or may wait within `max_waiting`.
  bool canSendOrQueue(const Endpoint& endpoint, const Call& call) const {
    return canSendNow(endpoint, call) || waits_.canQueue(call);
  }
  // How many calls must end before this one could have a permit.
  size_t endsBeforeTurnOf(const Endpoint& endpoint, const Call& newcomer) const;

  // Counts the call in this endpoint's load and cache estimate. `admit` or `backOff` must follow.
  void assign(Endpoint& endpoint, Call& call);
  void admit(Endpoint& endpoint, Call& call) { admit(endpoint, call, canSendNow(endpoint, call)); }
  void backOff(Endpoint& endpoint, Call& call);
  // Ends a call's wait in the queue, or its backoff.
  void dequeue(Endpoint& endpoint, Call& call);
  // Undoes `assign`. The call must have stopped waiting.
  static void unassign(Endpoint& endpoint, Call& call);
  void refuse(Endpoint& endpoint, Call& call, journal::Code code);
  // For a call that no endpoint has.
  void refuse(Call& call, journal::Code code);
  // Unassigns and returns the calls that are queued there, or that its gate has released.
  std::vector<Call*> takeDisplaced(Endpoint& endpoint);
  // Without a `conflict`, the cluster has not answered in time.
  void onLeaseAnswered(Endpoint& endpoint, WarmerId id, std::optional<LeaseConflict> conflict);
  // Admits what the gate has released, and hands out free permits.
  void advance(Endpoint& endpoint);

private:
  void admit(Endpoint& endpoint, Call& call, bool has_permit);
  void withdraw(Endpoint& endpoint, Call& call);
  void send(Endpoint& endpoint, Call& call);
  void enqueue(Endpoint& endpoint, Call& call);
  void handOutPermits(Endpoint& endpoint);
  // The code for this call's wait or refusal: `usual`, unless it lacks a decoder.
  journal::Code reasonFor(const Endpoint& endpoint, const Call& call, journal::Code usual) const {
    return pairing_.lacksDecoder(endpoint, call) ? journal::Code::EngineUnavailable : usual;
  }

  const Clock& clock_;
  Outbox& outbox_;
  Counters& counters_;
  WaitRegistry& waits_;
  Endpoints& endpoints_;
  const Pairing& pairing_;
  Lifecycle& lifecycle_;
};

} // namespace warmgate::router
