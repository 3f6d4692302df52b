#include "router/router.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "router/context.h"
#include "router/failover.h"

namespace warmgate::router {

struct Router::State {
  Call& ask(CallId id) {
    Call& call = calls.at(id);
    context.asking = &call;
    return call;
  }

  Orders answer(Call& call) {
    context.asking = nullptr;
    std::vector<Hold> holds = std::exchange(call.orders.holds, {});
    Orders orders = call.orders;
    orders.holds = std::move(holds);
    return orders;
  }

  Endpoint* endpointOf(const Call& call) {
    return call.orders.endpoint ? &endpoints[*call.orders.endpoint] : nullptr;
  }

  void admit(Call& call, Endpoint& endpoint) {
    placement.record(call, endpoint);
    endpoint.admit(call);
    endpoint.advance();
  }

  void place(Call& call) {
    if (const auto endpoint = placement.choose(call)) {
      admit(call, **endpoint);
    } else {
      room.freePlace(call);
      context.refuse(call, endpoint.error());
    }
  }

  // Ends each event that may have made an endpoint unfit.
  void settle(Endpoint& concerned) {
    // All are made loose first, or placing one could send out another where it no longer belongs.
    std::vector<Call*> displaced;
    const std::vector<EndpointId> unfit = std::exchange(context.displacing, {});
    for (const EndpointId id : unfit) {
      std::ranges::copy(endpoints[id].takeDisplaced(), std::back_inserter(displaced));
      endpoints[id].advance();
    }
    concerned.advance();
    for (Call* call : displaced) {
      place(*call);
    }
  }

  void onDeadline(Call& call, Endpoint& endpoint) {
    if (call.stage == Call::Stage::Held) {
      endpoint.gate().onHoldExpired(call);
      return;
    }
    endpoint.dequeue(call);
    if (queueTimeLeft(call) <= Duration::zero()) {
      endpoint.refuse(call, journal::Code::QueueTimeout);
    } else if (Endpoint* spare = placement.takeOverflow(call)) {
      endpoint.gate().unlist(call);
      call.warmed_to = 0;
      admit(call, *spare);
    } else {
      endpoint.admit(call);
    }
  }

  Context context;
  WaitingRoom room{context};
  std::unordered_map<CallId, Call> calls;
  Fleet endpoints{context, room};
  Placement placement{endpoints, context, room};
  Failover failover{endpoints, placement, context};
};

Router::Router(const config::Config& config) : state_(std::make_unique<State>()) {
  std::vector<EndpointId> positions(config.endpoints.size());
  std::iota(positions.begin(), positions.end(), 0);
  configure(config, positions);
}

Router::~Router() = default;

void Router::configure(const config::Config& config, std::span<const EndpointId> ids) {
  state_->context.renewal_room = config.limits.max_buffered / 8;
  state_->room.configure(config);
  state_->failover.configure(config);
  state_->endpoints.configure(config, ids);
}

bool Router::forget(EndpointId endpoint) {
  return state_->endpoints.forget(endpoint);
}

void Router::advanceTo(MonoTime now) {
  Context& context = state_->context;
  while (!context.deadlines.empty() && context.deadlines.begin()->at <= now) {
    const Deadline due = *context.deadlines.begin();
    // Each wait ends at its own deadline, however late we hear of the time.
    context.now = std::max(context.now, due.at);
    Endpoint& endpoint = state_->endpoints[due.endpoint];
    if (due.of == Deadline::Of::Call) {
      state_->onDeadline(state_->calls.at(due.id), endpoint);
    } else if (due.of == Deadline::Of::Endpoint) {
      endpoint.onDeadline();
    } else {
      endpoint.gate().onWarmerDeadline(due.id);
    }
    endpoint.advance();
  }
  context.now = std::max(context.now, now);
}

std::optional<MonoTime> Router::nextDeadline() const {
  const std::set<Deadline>& deadlines = state_->context.deadlines;
  return deadlines.empty() ? std::nullopt : std::optional(deadlines.begin()->at);
}

std::vector<Effect> Router::takeEffects() {
  return std::exchange(state_->context.effects, {});
}

Orders Router::arrive(Arrival arrival) {
  Call& call = state_->calls[arrival.id];
  state_->context.asking = &call;
  call.id = arrival.id;
  call.worker = arrival.worker;
  call.route = std::move(arrival.route);
  call.request = std::move(arrival.request);
  call.api = call.request->api;
  call.pinned = arrival.pinned;
  if (const std::optional<Prompt>& prompt = call.request->prompt) {
    call.fingerprint = prompt->fingerprint();
    call.plain_text_bytes = prompt->isPlainText() ? prompt->length() : 0;
  }
  state_->failover.onArrival(call);
  state_->place(call);
  return state_->answer(call);
}

Orders Router::orders(CallId id) {
  return state_->answer(state_->ask(id));
}

Orders Router::answered(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.orders.generation == generation && !call.answered) {
    Endpoint& endpoint = *state_->endpointOf(call);
    endpoint.gate().onCallAnswered(call);
    endpoint.advance();
  }
  return state_->answer(call);
}

Orders Router::committed(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.orders.generation == generation) {
    call.orders.withdrawable = false;
  }
  return state_->answer(call);
}

Orders Router::retry(CallId id, uint32_t generation, const Outcome& outcome) {
  Call& call = state_->ask(id);
  if (call.orders.generation != generation) {
    return state_->answer(call);
  }
  call.orders.withdrawable = false;
  if (Endpoint* next = state_->failover.chooseRetry(call, outcome)) {
    Endpoint& failed = *state_->endpointOf(call);
    failed.remove(call, outcome);
    state_->failover.judge(call, failed, outcome, true);
    call.forgetAttempt();
    state_->admit(call, *next);
    state_->settle(failed);
  }
  return state_->answer(call);
}

Orders Router::finish(CallId id, const Outcome& outcome) {
  Orders orders;
  if (const auto found = state_->calls.find(id); found != state_->calls.end()) {
    Call& call = found->second;
    state_->context.asking = &call;
    Endpoint* endpoint = state_->endpointOf(call);
    if (endpoint != nullptr) {
      endpoint->remove(call, outcome);
    }
    if (endpoint != nullptr && call.stage == Call::Stage::Sent) {
      state_->failover.judge(call, *endpoint, outcome, false);
    }
    orders = state_->answer(call);
    state_->calls.erase(found);
    if (endpoint != nullptr) {
      state_->settle(*endpoint);
    }
  }
  state_->context.counters.countCall(outcome, orders);
  return orders;
}

std::optional<PrewarmOrder> Router::beginPrewarm(EndpointId endpoint, WarmerId id) {
  Endpoint* at = state_->endpoints.find(endpoint);
  const Warmer* prewarm = at != nullptr ? at->gate().begin(id) : nullptr;
  if (prewarm == nullptr) {
    return std::nullopt;
  }
  return PrewarmOrder{prewarm->route,
                      prewarm->request,
                      prewarm->length,
                      {at->engine(), prewarm->pinned ? prewarm->slot : std::nullopt, prewarm->mark},
                      prewarm->cause};
}

bool Router::endPrewarm(EndpointId endpoint, WarmerId id, const PrewarmResult& result) {
  const bool sender_has_cost = state_->endpoints[endpoint].onPrewarmEnded(id, result);
  state_->settle(state_->endpoints[endpoint]);
  return sender_has_cost;
}

SlotCopy Router::beginCopy(EndpointId endpoint, WarmerId id) {
  return state_->endpoints[endpoint].gate().begin(id)->copy;
}

void Router::endCopy(EndpointId endpoint, WarmerId id, const SlotCopy& copy) {
  state_->endpoints[endpoint].gate().onCopyEnded(id, copy);
  state_->endpoints[endpoint].advance();
}

void Router::observe(EndpointId endpoint, const Observation& seen) {
  state_->endpoints[endpoint].observe(seen);
  state_->settle(state_->endpoints[endpoint]);
}

void Router::drain() {
  state_->context.draining = true;
  for (Endpoint* endpoint : state_->endpoints.all()) {
    endpoint->gate().releaseAll();
    endpoint->advance();
  }
}

Load Router::load() const {
  Load load{.waiting_by_reason = state_->room.byReason(),
            .counters = state_->context.counters,
            .endpoints = state_->endpoints.load()};
  for (const EndpointLoad& endpoint : load.endpoints) {
    load.running += endpoint.running;
    load.waiting += endpoint.waiting;
  }
  return load;
}

} // namespace warmgate::router
