#include "router/endpoint.h"

#include <algorithm>

#include "router/engines/generic.h"
#include "router/engines/llama_cpp.h"

namespace warmgate::router {

using journal::Code;
using journal::EndpointState;

Endpoint::Endpoint(EndpointId id, const config::Endpoint& settings, bool gated, Context& context,
                   WaitingRoom& room)
    : id_(id), settings_(settings), gated_(gated), context_(context), room_(room),
      gate_({id, context, rates_}, room), engine_kind_(settings.engine) {}

bool Endpoint::hasPermit() const {
  return state_ == EndpointState::Up && gate_.engine()->hasRoom() &&
         running_ + gate_.prewarmsInFlight() < settings_.max_in_flight;
}

size_t Endpoint::minShared(const Call& call) const {
  const size_t bytes =
      call.fingerprint ? rates_.bytesOf(call.route->prewarm.min_prefix_tokens, call.prompt()) : 0;
  // Warmth is known in whole blocks, so a smaller part could look cold for ever.
  return std::max(bytes, kBlockBytes);
}

EndpointLoad Endpoint::load() const {
  return {.name = settings_.name,
          .state = state_,
          .engine = engine_kind_,
          .running = running_,
          .waiting = queue_.size() + gate_.held(),
          .prewarms = gate_.prewarmsInFlight()};
}

Call* Endpoint::firstQueued() const {
  return queue_.empty() ? nullptr : queue_.begin()->second;
}

bool Endpoint::canSendNow(const Call& call) const {
  return (queue_.empty() || call.id < queue_.begin()->first) && hasPermit();
}

void Endpoint::admit(Call& call) {
  call.orders.endpoint = id_;
  call.min_shared = minShared(call);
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
  call.orders.slot.reset();
  call.orders.withdrawable = false;
  call.orders.keep_alive = keepsAlive();
  gate_.onCallSent(call);
  context_.wake(call);
}

void Endpoint::enqueue(Call& call) {
  queue_.emplace(call.id, &call);
  room_.enter(call, probed_ ? Code::EngineBusy : Code::EngineLoading);
  gate_.list(call);
}

void Endpoint::dequeue(Call& call) {
  queue_.erase(call.id);
  room_.leave(call);
}

void Endpoint::refuse(Call& call, Code code) {
  gate_.unlist(call);
  room_.freePlace(call);
  context_.refuse(call, code);
}

void Endpoint::advance() {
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
    --running_;
    if (outcome.reply != nullptr) {
      rates_.learn(*outcome.reply, call.plain_text_bytes);
    }
    gate_.onCallGone(call, outcome);
  }
  gate_.unlist(call);
  room_.freePlace(call);
}

void Endpoint::onDeadline(Call& call) {
  if (call.stage == Call::Stage::Held) {
    gate_.onHoldExpired(call);
  } else {
    dequeue(call);
    refuse(call, Code::QueueTimeout);
  }
}

std::vector<Call*> Endpoint::observe(const Observation& seen) {
  if (probed_ && seen.state == state_ && !seen.restarted) {
    return {};
  }
  // Calls that outlast an outage of the same llama-server still occupy their slots.
  const bool same_slots = gate_.engine() != nullptr && !seen.restarted &&
                          seen.engine == config::EngineKind::LlamaCpp &&
                          seen.engine == engine_kind_;
  probed_ = true;
  state_ = seen.state;
  if (state_ != EndpointState::Up || same_slots) {
    gate_.releaseAll();
  } else {
    engine_kind_ = seen.engine;
    gate_.replaceEngine(makeEngine(seen));
  }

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

std::unique_ptr<Engine> Endpoint::makeEngine(const Observation& seen) {
  const EngineSite site{id_, context_, rates_};
  if (seen.engine == config::EngineKind::LlamaCpp && seen.slots > 0 && gated_) {
    return std::make_unique<LlamaCppEngine>(site, seen.slots, seen.saves_slots);
  }
  return std::make_unique<GenericEngine>(site, settings_.cache);
}

} // namespace warmgate::router
