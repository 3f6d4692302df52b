#include "router/router.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "router/context.h"
#include "router/endpoint.h"
#include "router/placement.h"
#include "router/waiting_room.h"

namespace warmgate::router {
namespace {

bool isGated(const config::Config& config, EndpointId endpoint) {
  return std::ranges::any_of(config.routes, [endpoint](const config::Route& route) {
    return route.prewarm.mode != config::GateMode::Off &&
           std::ranges::count(route.endpoints, endpoint) > 0;
  });
}

} // namespace

struct Router::State {
  explicit State(const config::Config& config) : room(context, config.limits.max_buffered) {
    for (const config::Endpoint& settings : config.endpoints) {
      const EndpointId id = endpoints.size();
      endpoints.emplace_back(id, settings, isGated(config, id), context, room);
    }
  }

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

  void placeAndAdmit(Call& call) {
    const auto endpoint = place(call, endpoints, context.index, room.canQueue(call));
    if (!endpoint) {
      room.freePlace(call);
      context.refuse(call, endpoint.error());
      return;
    }
    (*endpoint)->admit(call);
    (*endpoint)->advance();
  }

  Context context;
  WaitingRoom room;
  std::unordered_map<CallId, Call> calls;
  std::deque<Endpoint> endpoints;
};

Router::Router(const config::Config& config) : state_(std::make_unique<State>(config)) {}

Router::~Router() = default;

void Router::advanceTo(MonoTime now) {
  Context& context = state_->context;
  while (!context.deadlines.empty() && context.deadlines.begin()->at <= now) {
    const Deadline due = *context.deadlines.begin();
    // Each wait ends at its own deadline, however late we hear of the time.
    context.now = std::max(context.now, due.at);
    Endpoint& endpoint = state_->endpoints[due.endpoint];
    if (due.of == Deadline::Of::Call) {
      endpoint.onDeadline(state_->calls.at(due.id));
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
  if (const std::optional<Prompt>& prompt = call.request->prompt) {
    call.fingerprint = prompt->fingerprint();
    call.plain_text_bytes = prompt->isPlainText() ? prompt->length() : 0;
  }
  state_->placeAndAdmit(call);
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

Orders Router::finish(CallId id, const Outcome& outcome) {
  Orders orders;
  if (const auto found = state_->calls.find(id); found != state_->calls.end()) {
    Call& call = found->second;
    state_->context.asking = &call;
    Endpoint* endpoint = state_->endpointOf(call);
    if (endpoint != nullptr) {
      endpoint->remove(call, outcome);
    }
    orders = state_->answer(call);
    state_->calls.erase(found);
    if (endpoint != nullptr) {
      endpoint->advance();
    }
  }
  state_->context.counters.countCall(outcome, orders);
  return orders;
}

std::optional<PrewarmOrder> Router::beginPrewarm(EndpointId endpoint, WarmerId id) {
  Endpoint& at = state_->endpoints[endpoint];
  const Warmer* prewarm = at.gate().begin(id);
  if (prewarm == nullptr) {
    return std::nullopt;
  }
  return PrewarmOrder{prewarm->route, prewarm->request, prewarm->length,
                      prewarm->pinned ? prewarm->slot : std::nullopt, at.keepsAlive()};
}

bool Router::endPrewarm(EndpointId endpoint, WarmerId id, const PrewarmResult& result) {
  const bool sender_has_cost = state_->endpoints[endpoint].gate().onPrewarmEnded(id, result);
  state_->endpoints[endpoint].advance();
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
  for (Call* call : state_->endpoints[endpoint].observe(seen)) {
    state_->placeAndAdmit(*call);
  }
}

void Router::drain() {
  state_->context.draining = true;
  for (Endpoint& endpoint : state_->endpoints) {
    endpoint.gate().releaseAll();
    endpoint.advance();
  }
}

Load Router::load() const {
  Load load{.waiting_by_reason = state_->room.byReason(), .counters = state_->context.counters};
  for (const Endpoint& endpoint : state_->endpoints) {
    const EndpointLoad& added = load.endpoints.emplace_back(endpoint.load());
    load.running += added.running;
    load.waiting += added.waiting;
  }
  return load;
}

} // namespace warmgate::router
