#include "router/endpoint/completion.h"

namespace warmgate::router {
namespace {

void openGateBehind(Endpoint& endpoint, Call& call) {
  if (const std::optional<Renewable> entry = endpoint.gate.onCallPrefilled(call)) {
    endpoint.renewals.add(call, *entry);
  }
}

} // namespace

void Completion::onPrefilled(Endpoint& endpoint, Call& call) {
  endpoint.load.onAnswered(call.attempt.share, call.fingerprint != nullptr);
  openGateBehind(endpoint, call);
}

void Completion::remove(Endpoint& endpoint, Call& call, const Outcome& outcome) {
  if (call.is<stage::Held>()) {
    endpoint.gate.onHeldCallGone(call, outcome.reason == journal::Code::ClientLeft);
  } else if (call.isQueued()) {
    admission_.dequeue(endpoint, call);
  } else if (call.is<stage::Sent>()) {
    onAttemptEnded(endpoint, call, outcome);
  }
  Admission::unassign(endpoint, call);
  waits_.freePlace(call);
}

void Completion::returnPermit(Endpoint& endpoint, const Call& call, uint64_t limiter_round,
                              const Outcome& outcome) {
  if (!outcome.reason) {
    endpoint.limiter.onSuccess(limiter_round, endpoint.status.settings().max_in_flight);
    if (endpoint.outliers.wasEjectedBefore(call.attempt.sent_at)) {
      lifecycle_.readmit(endpoint);
    }
    endpoint.outliers.onSuccess(clock_.now);
  } else if (outcome.error && outcome.error->isRateLimit()) {
    lifecycle_.onRateLimited(endpoint, limiter_round, *outcome.error);
  }
  ensure(endpoint.running-- > 0);
}

void Completion::onAttemptEnded(Endpoint& endpoint, Call& call, const Outcome& outcome) {
  returnPermit(endpoint, call, call.attempt.limiter_round, outcome);
  endpoint.load.onGone(call.attempt.share, outcome.reason ? nullptr : outcome.reply);
  std::optional<Reply> reply;
  if (outcome.reply != nullptr) {
    journal::Usage& usage = reply.emplace(*outcome.reply).cost.usage;
    call.decision.implied_miss = countHits(endpoint, call, usage);
    usage.cache_read_tokens = call.decision.implied_miss ? 0 : usage.cache_read_tokens;
    endpoint.rates.learn(*reply, call.is_plain_text ? call.size : 0);
  }
  // An unstreamed call shows its prefill only by its end.
  if (!call.attempt.is_prefilled && !outcome.reason) {
    openGateBehind(endpoint, call);
  }
  endpoint.gate.onCallGone(call, {outcome.reason, reply ? &*reply : nullptr});
  if (reply) {
    endpoint.tracker.onReply(call, *reply);
  }
}

bool Completion::countHits(Endpoint& endpoint, const Call& call, const journal::Usage& usage) {
  const double reachable_share =
      static_cast<double>(call.reachable) / static_cast<double>(std::max<size_t>(call.length(), 1));
  const bool is_implied_miss = endpoint.hits.add(call.dialect, usage, reachable_share, counters_);
  const std::string_view advice = endpoint.status.profile().advice.uncounted_hits;
  const bool expected_hit = call.attempt.cache_use.read >= call.min_shared;
  if (expected_hit && usage.input_tokens && !usage.cache_read_tokens && !advice.empty() &&
      endpoint.hits.takeAdvice()) {
    outbox_.add(effect::Advise{endpoint.id, advice});
  }
  return is_implied_miss;
}

bool Completion::onPrewarmEnded(Endpoint& endpoint, WarmerId id, const PrewarmResult& result) {
  if (result.error && result.error->isRateLimit()) {
    lifecycle_.onRateLimited(endpoint, endpoint.limiter.round(), *result.error);
  }
  if (result.ended != journal::Ending::Answered) {
    endpoint.warmup.onPrewarmFailed(id);
  }
  return endpoint.gate.jobs.onPrewarmEnded(id, result);
}

} // namespace warmgate::router
