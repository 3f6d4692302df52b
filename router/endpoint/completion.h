#pragma once

#include "router/endpoint/admission.h"

namespace warmgate::router {

// Handles a request's first output and its end: frees its permit, and learns from its reply.
class Completion {
public:
  Completion(const Clock& clock, Outbox& outbox, Counters& counters, WaitRegistry& waits,
             Admission& admission, Lifecycle& lifecycle)
      : clock_(clock), outbox_(outbox), counters_(counters), waits_(waits), admission_(admission),
        lifecycle_(lifecycle) {}

  // The endpoint has computed the call's prompt.
  void onPrefilled(Endpoint& endpoint, Call& call);
  // The call has ended, or its attempt has, or its prefill leg.
  void remove(Endpoint& endpoint, Call& call, const Outcome& outcome);
  void onDecodeEnded(Endpoint& decoder, Call& call, const Outcome& outcome) {
    decoder.handed_bytes -= call.size;
    decoder.load.onGone(call.attempt.decoder_share, outcome.reason ? nullptr : outcome.reply);
    returnPermit(decoder, nullptr, call, call.attempt.decoder_limiter_round, outcome);
  }
  // Whether the pre-warm's cost was recorded on its sender's wait.
  bool onPrewarmEnded(Endpoint& endpoint, WarmerId id, const PrewarmResult& result);

private:
  void onAttemptEnded(Endpoint& endpoint, Call& call, const Outcome& outcome);
  void onSuccess(Endpoint& endpoint, ModelLane* lane, const Call& call);
  void returnPermit(Endpoint& endpoint, const ModelLanes::Lane& lane, const Call& call,
                    uint64_t limiter_round, const Outcome& outcome);
  // True if it is an implied miss.
  bool countHits(Endpoint& endpoint, const Call& call, const journal::Usage& usage);

  const Clock& clock_;
  Outbox& outbox_;
  Counters& counters_;
  WaitRegistry& waits_;
  Admission& admission_;
  Lifecycle& lifecycle_;
};

} // namespace warmgate::router
