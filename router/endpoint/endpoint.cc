// An endpoint from its calls' side: how they are admitted, queued, sent and removed.
#include "router/endpoint/endpoint.h"

#include <algorithm>

#include "router/gate/unheld.h"
#include "router/call/usage_estimate.h"

namespace warmgate::router {

using journal::Code;
using journal::EndpointState;

constexpr int kTooManyRequests = 429;
constexpr Duration kPauseAfterFailedErrand = std::chrono::minutes(1);

Endpoint::Endpoint(EndpointId id, Context& context, WaitRegistry& room)
    : id_(id), context_(context), room_(room), cache_(id, context.index), backlog_(context, rates_),
      gate_({id, context, rates_, cache_, settings_, engine_kind_}, room) {}

size_t Endpoint::permits() const {
  return std::min(throttle_.permits(settings_.max_in_flight), kv_.permits());
}

bool Endpoint::isBelowItsLimit() const {
  return isUp() && !draining_ && inFlight() < permits();
}

bool Endpoint::hasPermit() const {
  return isBelowItsLimit() && gate_.engine()->hasRoom();
}

Code Endpoint::waitReason() const {
  if (draining_ || !isUp()) {
    return !draining_ && seen_.state == EndpointState::Loading ? Code::EngineLoading
                                                               : Code::EngineUnavailable;
  }
  const size_t usual = settings_.max_in_flight;
  if (kv_.permits() < throttle_.permits(usual)) {
    return Code::KvPool;
  }
  return throttle_.permits(usual) < usual ? Code::UpstreamRateLimit : Code::EngineBusy;
}

Code Endpoint::refusalWhenFull() const {
  const Code reason = waitReason();
  return journal::info(reason).terminal ? reason : Code::EngineBusy;
}

size_t Endpoint::minShared(const Call& call) const {
  const size_t bytes =
      call.fingerprint ? rates_.bytesOf(call.route->prewarm.min_prefix_tokens, call.prompt()) : 0;
  // Warmth is known in whole blocks, so a smaller part could look cold for ever.
  return std::max(bytes, kBlockBytes);
}

bool Endpoint::canSendNow(const Call& call) const {
  if (manages_slots_ && !isGated(call.api)) {
    return isBelowItsLimit(); // Counting tokens takes no slot, so it need not queue for one.
  }
  return hasPermit() && (queue_.empty() || precedes(call, *queue_.next(context_.now))) &&
         !awaitsDecoder(call);
}

size_t Endpoint::endsBeforeTurnOf(const Call& newcomer) const {
  const size_t limit =
      manages_slots_ && isGated(newcomer.api) ? std::min(permits(), seen_.slots) : permits();
  const size_t wanted = running_ + gate_.held() + queue_.aheadOf(newcomer) + 1;
  return std::max(wanted - std::min(wanted, limit), size_t{canSendNow(newcomer) ? 0U : 1U});
}

void Endpoint::admit(Call& call, bool has_permit) {
  has_permit = has_permit && !awaitsDecoder(call);
  if (settings_.api_key.empty()) {
    throttle_.onCaller(context_.now, call.request->caller);
  }
  if (throttle_.isPaused() &&
      throttle_.pauseLeft(context_.now) > queueTimeLeft(call, context_.now)) {
    refuse(call, Code::EngineBusy);
    return;
  }
  const Plan plan = takesCalls() ? gate_.plan(call, has_permit) : Plan();
  // A gateway that is stopping will not see the endpoint come back.
  const bool is_futile = context_.draining && !canServe(call);
  if (plan.step != Plan::Step::Pass) {
    hold(call, plan);
  } else if (has_permit) {
    send(call);
  } else if (room_.canQueue(call) && !is_futile) {
    enqueue(call);
  } else {
    refuse(call, reasonFor(call, refusalWhenFull()));
  }
  if (call.stage != Call::Stage::Sent) {
    gate_.endLease(call, journal::Ending::Abandoned);
  }
}

void Endpoint::hold(Call& call, const Plan& plan) {
  if (Call* withdrawn = plan.withdraws()) {
    --running_;
    ++context_.counters.failed_attempts[static_cast<size_t>(Code::Regrouped)];
    gate_.onCallGone(*withdrawn, {.reason = Code::Regrouped});
    backlog_.onWaiting(*withdrawn);
    withdrawn->withdrawn = true;
    ++withdrawn->decision.generation;
    context_.wake(*withdrawn);
  }
  gate_.hold(call, plan);
}

void Endpoint::send(Call& call) {
  ++running_;
  room_.freePlace(call);
  call.stage = Call::Stage::Sent;
  call.sent_at = context_.now;
  call.decision.action = Decision::Action::Send;
  ++call.decision.generation;
  call.decision.rewrite = {engine_kind_};
  call.decision.withdrawable = false;
  call.decision.retriable = call.route->retries > 0 && call.route->hasAlternatives() && !call.pinned;
  call.throttle_round = throttle_.round();
  if (splits(call)) {
    pairWithDecoder(call);
  }
  if (call.placed_at) {
    in_cache_.emplace(std::pair(*call.placed_at, call.id), &call);
  }
  queue_.endTurn(call);
  backlog_.onSent(call);
  gate_.onCallSent(call);
  const ModelRules rules = gate_.policyFor(*call.route, *call.request).recipient().rules;
  call.cache_use = expectedCacheUse(call, engine_kind_, rules);
  call.decision.cache_ttl = writtenFor(*call.request, call.request->lastBreakpoint(), rules)
                              .value_or(journal::CacheTtl::Usual);
  context_.wake(call);
}

void Endpoint::enqueue(Call& call) {
  queue_.push(call);
  context_.crowded.insert(id_);
  room_.enter(call, reasonFor(call, queued_for_));
  if (takesCalls()) {
    gate_.list(call);
  }
}

void Endpoint::rest(Call& call) {
  ++resting_;
  room_.enter(call, Code::RetryBackoff);
}

void Endpoint::dequeue(Call& call) {
  if (call.stage == Call::Stage::Resting) {
    --resting_;
  } else {
    queue_.erase(call);
  }
  if (queue_.empty()) {
    context_.crowded.erase(id_);
  }
  room_.leave(call);
}

void Endpoint::refuse(Call& call, Code code) {
  unassign(call);
  room_.freePlace(call);
  call.decision.come_back_after = throttle_.pauseLeft(context_.now);
  context_.refuse(call, code);
}

void Endpoint::advance() {
  if (isUp() && manages_slots_ != wantsSlots() && gate_.isIdle()) {
    replaceEngine();
  }
  if (const Code reason = waitReason(); std::exchange(queued_for_, reason) != reason) {
    for (Call* call : queue_.front(context_.now, queue_.size())) {
      room_.leave(*call);
      room_.enter(*call, reasonFor(*call, reason));
    }
  }
  if (!uses_.renew) {
    gate_.renewals().clear();
  }
  handOutPermits();
  reportState();
  std::optional<MonoTime> next;
  for (const auto at : {throttle_.nextChange(), health_.returnsAt(), gate_.renewals().nextDue(),
                        warming_until_, nextPinCheck()}) {
    next = at && (!next || at < next) ? at : next;
  }
  setDeadline(next);
}

void Endpoint::handOutPermits() {
  while (true) {
    const bool has_permit = hasPermit();
    Call* queued = has_permit ? nextWithDecoder() : nullptr;
    if (runNextErrand() || (has_permit && gate_.grantPrewarmPermit(queued))) {
      continue;
    }
    if (Call* released = gate_.takeReleased(queued)) {
      admit(*released);
    } else if (queued != nullptr) {
      // The cache and the sharers have changed while it queued, so the gate looks again.
      dequeue(*queued);
      admit(*queued, true);
    } else {
      return;
    }
  }
}

void Endpoint::onCallAnswered(Call& call) {
  backlog_.onAnswered(call);
  gate_.onCallAnswered(call);
}

void Endpoint::remove(Call& call, const Outcome& outcome) {
  if (call.stage == Call::Stage::Held) {
    gate_.onHeldCallGone(call, outcome.reason == Code::ClientLeft);
  } else if (call.stage == Call::Stage::Queued || call.stage == Call::Stage::Resting) {
    dequeue(call);
  } else if (call.stage == Call::Stage::Sent) {
    onAttemptEnded(call, outcome);
  }
  unassign(call);
  room_.freePlace(call);
}

void Endpoint::onRequestEnded(MonoTime sent_at, uint64_t throttle_round, const Outcome& outcome) {
  if (!outcome.reason) {
    throttle_.onSuccess(throttle_round, settings_.max_in_flight);
    if (health_.wasEjectedBefore(sent_at)) {
      readmit();
    }
    health_.onSuccess(context_.now);
  } else if (outcome.fault.status == kTooManyRequests) {
    onRateLimited(throttle_round, outcome.fault);
  }
  --running_;
}

void Endpoint::onAttemptEnded(Call& call, const Outcome& outcome) {
  onRequestEnded(call.sent_at, call.throttle_round, outcome);
  backlog_.onGone(call, outcome.reason ? nullptr : outcome.reply);
  if (outcome.reply == nullptr) {
    gate_.onCallGone(call, outcome);
    return;
  }
  Reply reply = *outcome.reply;
  journal::Usage& usage = reply.cost.usage;
  call.decision.implied_miss = countHits(call, usage);
  if (call.decision.implied_miss) {
    usage.cache_read_tokens = 0;
  }
  rates_.learn(reply, call.plain_text_bytes);
  gate_.onCallGone(call, {.reason = outcome.reason, .reply = &reply});
  learnFromReply(call, reply);
}

bool Endpoint::onPrewarmEnded(WarmerId id, const PrewarmResult& result) {
  if (result.fault.status == kTooManyRequests) {
    onRateLimited(throttle_.round(), result.fault);
  }
  if (id == errand_ && result.ended != journal::Ending::Answered) {
    next_pin_check_ = context_.now + kPauseAfterFailedErrand;
  }
  // A burst's prefix is in the model of the cache for its calls, which go on without the pre-warm.
  if (const Warmer& prewarm = gate_.warmer(id);
      result.ended != journal::Ending::Answered && prewarm.is_errand) {
    const Fingerprint& prompt = *prewarm.prompt().fingerprint();
    cache_.retract(
        prompt,
        context_.index.pathOf(prompt).warmAfter(id_, MonoTime::min(), cache_.horizon()).length,
        prewarm.started_at);
  }
  return gate_.onPrewarmEnded(id, result);
}

std::vector<Call*> Endpoint::takeDisplaced() {
  std::vector<Call*> displaced;
  while (Call* call = gate_.takeReleased(nullptr)) {
    displaced.push_back(call);
  }
  for (Call* call : queue_.front(context_.now, queue_.size())) {
    dequeue(*call);
    displaced.push_back(call);
  }
  // The last first, since each takes back only its own use of the cache.
  std::ranges::sort(displaced, std::greater(), &Call::id);
  for (Call* call : displaced) {
    unassign(*call);
  }
  return displaced;
}

} // namespace warmgate::router
