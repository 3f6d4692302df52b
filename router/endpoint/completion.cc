#include "router/endpoint/completion.h"

#include "journal/pricing.h"

namespace warmgate::router {
namespace {

// What a hit saves, as a multiple of what it costs. With no prices, the providers' usual ratios.
double gainOfHit(const Endpoint& endpoint, const Call& call) {
  const std::string_view renamed = call.pool->modelAt(endpoint.id);
  const bool is_written = endpoint.view.rulesOf(*call.pool, *call.request).at_breakpoints;
  config::Prices prices = endpoint.status.settings()
                              .prices.find(renamed.empty() ? call.request->scan.model : renamed)
                              .value_or(config::Prices());
  if (!prices.cache_read) {
    prices = {.input = 10, .cache_read = is_written ? 1 : 5};
  }
  constexpr int64_t kPricedTokens = 1'000'000;
  const auto saving = journal::savingOn(
      kPricedTokens, is_written ? std::optional(call.decision.cache_ttl) : std::nullopt,
      {prices, true});
  return static_cast<double>(saving.value_or(0) /
                             std::max<int64_t>(prices.cache_read.value_or(0), 1));
}

void openGateBehind(Endpoint& endpoint, Call& call) {
  if (const std::optional<Renewable> entry = endpoint.gate.onCallPrefilled(call)) {
    endpoint.renewals.add(call, *entry, gainOfHit(endpoint, call));
  }
}

} // namespace

void Completion::onPrefilled(Endpoint& endpoint, Call& call) {
  const Attempt& attempt = call.attempt;
  endpoint.paceOf(call).onHeard(clock_.now);
  endpoint.paceOf(call).onAnswer(true, attempt.share.bytesToAnswer(), clock_.now - attempt.sent_at);
  // A long stream must not keep a sound endpoint on probation.
  if (attempt.probation && !call.decision.withholds_output) {
    onSuccess(endpoint, attempt.lane.get(), call);
  }
  endpoint.onFirstToken(call.attempt.share, call.fingerprint != nullptr);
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

void Completion::onSuccess(Endpoint& endpoint, ModelLane* lane, const Call& call) {
  endpoint.status.onServed();
  endpoint.apis.onServed(call.dialect->api);
  if (endpoint.outliers.wasEjectedBefore(call.attempt.sent_at)) {
    lifecycle_.readmit(endpoint, nullptr);
  }
  endpoint.outliers.onSuccess(clock_.now);
  if (lane == nullptr) {
    return;
  }
  if (lane->outliers.wasEjectedBefore(call.attempt.sent_at)) {
    lifecycle_.readmit(endpoint, lane);
  }
  lane->outliers.onSuccess(clock_.now);
}

void Completion::returnPermit(Endpoint& endpoint, const ModelLanes::Lane& lane, const Call& call,
                              uint64_t limiter_round, const Outcome& outcome) {
  if (!outcome.reason) {
    (lane ? lane->limiter : endpoint.limiter)
        .onSuccess(limiter_round, endpoint.status.settings().max_in_flight);
    onSuccess(endpoint, lane.get(), call);
  } else if (outcome.error && outcome.error->isBackpressure()) {
    lifecycle_.onBackpressure(endpoint, lane, limiter_round, *outcome.error,
                              call.pool->hasAlternatives());
  }
  if (!outcome.reason || (outcome.error && outcome.error->status >= 400)) {
    (lane ? lane->pace : endpoint.pace).onHeard(clock_.now);
  }
  if (lane) {
    --lane->running;
  }
  ensure(endpoint.running-- > 0);
}

void Completion::onAttemptEnded(Endpoint& endpoint, Call& call, const Outcome& outcome) {
  returnPermit(endpoint, call.attempt.lane, call, call.attempt.limiter_round, outcome);
  endpoint.load.onGone(call.attempt.share, outcome.reason ? nullptr : outcome.reply);
  std::optional<Reply> reply;
  if (outcome.reply != nullptr) {
    journal::Usage& usage = reply.emplace(*outcome.reply).cost.usage;
    call.decision.implied_miss = countHits(endpoint, call, usage);
    usage.cache_read_tokens = call.decision.implied_miss ? 0 : usage.cache_read_tokens;
    const auto output =
        static_cast<double>(usage.output_tokens.value_or(endpoint.rates.outputTokensOf(*reply)));
    endpoint.queue.addWork(call, output);
    if (call.attempt.lane) {
      call.attempt.lane->parked.addWork(call, output);
    }
    endpoint.rates.learn(*reply, call.is_plain_text ? call.size : 0);
  }
  // An unstreamed call shows its prefill only by its end.
  if (!call.attempt.is_prefilled && !outcome.reason) {
    endpoint.paceOf(call).onAnswer(false, call.attempt.share.bytesToAnswer(),
                                   clock_.now - call.attempt.sent_at);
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
  const bool is_implied_miss = endpoint.hits.add(*call.dialect, usage, reachable_share, counters_);
  const std::string_view advice = endpoint.status.profile().advice.uncounted_hits;
  const bool expected_hit = call.attempt.cache_use.read >= call.min_shared;
  if (expected_hit && usage.input_tokens && !usage.cache_read_tokens && !advice.empty() &&
      endpoint.hits.takeAdvice()) {
    outbox_.add(effect::Advise{endpoint.id, advice});
  }
  return is_implied_miss;
}

bool Completion::onPrewarmEnded(Endpoint& endpoint, WarmerId id, const PrewarmResult& result) {
  const Warmer& prewarm = endpoint.gate.warmers.at(id);
  if (result.error && result.error->isBackpressure()) {
    const Request& request = *prewarm.request;
    const std::string_view renamed = prewarm.as<kind::Prewarm>()->pool->modelAt(endpoint.id);
    const ModelLanes::Lane lane =
        endpoint.status.settings().isThirdParty()
            ? endpoint.lanes.findOrAdd(renamed.empty() ? request.scan.model : renamed,
                                       endpoint.status.accountOf(request))
            : nullptr;
    lifecycle_.onBackpressure(endpoint, lane, (lane ? lane->limiter : endpoint.limiter).round(),
                              *result.error, false);
  }
  if (result.ended == journal::Ending::Answered || (result.error && result.error->status >= 400)) {
    endpoint.pace.onHeard(clock_.now);
  }
  if (result.ended != journal::Ending::Answered) {
    endpoint.warmup.onPrewarmFailed(id);
    if (prewarm.as<kind::Prewarm>()->cause == journal::PrewarmCause::Renew) {
      endpoint.renewals.cancel(prewarm.sender);
    }
  }
  return endpoint.gate.jobs.onPrewarmEnded(id, result);
}

} // namespace warmgate::router
