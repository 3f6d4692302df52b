// An endpoint from its calls' side: how they are admitted, queued, sent and removed.
#include "router/endpoint.h"

#include <algorithm>

namespace warmgate::router {

using journal::Code;
using journal::EndpointState;

constexpr int kTooManyRequests = 429;

Endpoint::Endpoint(EndpointId id, Context& context, WaitingRoom& room)
    : id_(id), context_(context), room_(room), gate_({id, context, rates_}, room) {}

bool Endpoint::isBelowItsLimit() const {
  return seen_.state == EndpointState::Up &&
         running_ + gate_.prewarmsInFlight() < throttle_.permits(settings_.max_in_flight);
}

bool Endpoint::hasPermit() const {
  return isBelowItsLimit() && gate_.engine()->hasRoom();
}

Code Endpoint::waitReason() const {
  if (!probed_) {
    return Code::EngineLoading;
  }
  const size_t usual = settings_.max_in_flight;
  return throttle_.permits(usual) < usual ? Code::UpstreamRateLimit : Code::EngineBusy;
}

size_t Endpoint::minShared(const Call& call) const {
  const size_t bytes =
      call.fingerprint ? rates_.bytesOf(call.route->prewarm.min_prefix_tokens, call.prompt()) : 0;
  // Warmth is known in whole blocks, so a smaller part could look cold for ever.
  return std::max(bytes, kBlockBytes);
}

EndpointLoad Endpoint::load() const {
  return {.name = settings_.name,
          .state = health_.isEjected() ? EndpointState::Down : seen_.state,
          .engine = engine_kind_,
          .running = running_,
          .waiting = queue_.size() + gate_.held(),
          .prewarms = gate_.prewarmsInFlight(),
          .permits = throttle_.permits(settings_.max_in_flight),
          .id = id_};
}

Call* Endpoint::firstQueued() const {
  return queue_.empty() ? nullptr : queue_.begin()->second;
}

bool Endpoint::canSendNow(const Call& call) const {
  if (manages_slots_ && !isGated(call.api)) {
    return isBelowItsLimit(); // Counting tokens takes no slot, so it need not queue for one.
  }
  return (queue_.empty() || call.id < queue_.begin()->first) && hasPermit();
}

void Endpoint::admit(Call& call) {
  call.orders.endpoint = id_;
  call.min_shared = minShared(call);
  if (settings_.api_key.empty()) {
    throttle_.onCaller(context_.now, call.request->caller);
  }
  if (throttle_.isPaused() && throttle_.pauseLeft(context_.now) > queueTimeLeft(call)) {
    refuse(call, Code::EngineBusy);
    return;
  }
  const bool has_permit = canSendNow(call);
  const Plan plan = gate_.plan(call, has_permit);
  if (plan.step != Plan::Step::Pass) {
    hold(call, plan);
  } else if (has_permit) {
    send(call);
  } else if (room_.canQueue(call)) {
    enqueue(call);
  } else {
    refuse(call, probed_ ? Code::EngineBusy : Code::EngineLoading);
  }
}

void Endpoint::hold(Call& call, const Plan& plan) {
  if (Call* withdrawn = plan.withdraws()) {
    --running_;
    gate_.onCallGone(*withdrawn, {.reason = Code::Regrouped});
    withdrawn->withdrawn = true;
    ++withdrawn->orders.generation;
    context_.wake(*withdrawn);
  }
  gate_.hold(call, plan);
}

void Endpoint::send(Call& call) {
  ++running_;
  room_.freePlace(call);
  call.stage = Call::Stage::Sent;
  call.orders.action = Orders::Action::Send;
  ++call.orders.generation;
  call.orders.fitting = {engine_kind_};
  call.orders.withdrawable = false;
  call.orders.retriable = call.route->retries > 0 && call.route->hasAlternatives() && !call.pinned;
  call.throttle_round = throttle_.round();
  gate_.onCallSent(call);
  context_.wake(call);
}

void Endpoint::enqueue(Call& call) {
  queue_.emplace(call.id, &call);
  room_.enter(call, queued_for_);
  gate_.list(call);
}

void Endpoint::dequeue(Call& call) {
  queue_.erase(call.id);
  room_.leave(call);
}

void Endpoint::refuse(Call& call, Code code) {
  gate_.unlist(call);
  room_.freePlace(call);
  call.orders.come_back_after = throttle_.pauseLeft(context_.now);
  context_.refuse(call, code);
}

void Endpoint::advance() {
  if (seen_.state == EndpointState::Up && manages_slots_ != wantsSlots() && gate_.isIdle()) {
    replaceEngine();
  }
  if (const Code reason = waitReason(); std::exchange(queued_for_, reason) != reason) {
    for (const auto& [id, call] : queue_) {
      room_.leave(*call);
      room_.enter(*call, reason);
    }
  }
  if (!uses_.renew) {
    gate_.renewals().clear();
  }
  std::optional<MonoTime> next;
  for (const auto at : {throttle_.nextChange(), health_.returnsAt(), gate_.renewals().nextDue()}) {
    next = at && (!next || at < next) ? at : next;
  }
  setDeadline(next);
  handOutPermits();
}

void Endpoint::handOutPermits() {
  while (true) {
    const bool has_permit = hasPermit();
    Call* queued = has_permit ? firstQueued() : nullptr;
    if (has_permit && gate_.prewarmNeedsPermit()) {
      gate_.grantPrewarmPermit();
    } else if (Call* released = gate_.takeReleased(queued)) {
      admit(*released);
    } else if (queued != nullptr) {
      // The cache and the company have changed while it queued, so the gate looks again.
      dequeue(*queued);
      admit(*queued);
    } else {
      return;
    }
  }
}

void Endpoint::remove(Call& call, const Outcome& outcome) {
  if (call.stage == Call::Stage::Held) {
    gate_.onHeldCallGone(call, outcome.reason == Code::ClientLeft);
  } else if (call.stage == Call::Stage::Queued) {
    dequeue(call);
  } else if (call.stage == Call::Stage::Sent) {
    onAttemptEnded(call, outcome);
  }
  gate_.unlist(call);
  room_.freePlace(call);
}

void Endpoint::onAttemptEnded(Call& call, const Outcome& outcome) {
  if (!outcome.reason) {
    throttle_.onSuccess(call.throttle_round, settings_.max_in_flight);
    if (health_.wasEjectedBefore(call.sent_at)) {
      readmit();
    }
    health_.onSuccess(context_.now);
  } else if (outcome.fault.status == kTooManyRequests) {
    onRateLimited(call.throttle_round, outcome.fault);
  }
  --running_;
  if (outcome.reply != nullptr) {
    rates_.learn(*outcome.reply, call.plain_text_bytes);
  }
  gate_.onCallGone(call, outcome);
}

bool Endpoint::onPrewarmEnded(WarmerId id, const PrewarmResult& result) {
  if (result.fault.status == kTooManyRequests) {
    onRateLimited(throttle_.round(), result.fault);
  }
  return gate_.onPrewarmEnded(id, result);
}

std::vector<Call*> Endpoint::takeDisplaced() {
  std::vector<Call*> displaced;
  while (Call* call = gate_.takeReleased(nullptr)) {
    displaced.push_back(call);
  }
  while (Call* call = firstQueued()) {
    dequeue(*call);
    displaced.push_back(call);
  }
  for (Call* call : displaced) {
    gate_.unlist(*call);
    call->warmed_to = 0;
  }
  std::ranges::sort(displaced, {}, &Call::id);
  return displaced;
}

} // namespace warmgate::router
