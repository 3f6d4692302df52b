#include "router/router.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <numeric>
#include <unordered_map>

#include "router/placement/peer_listener.h"
#include "router/context.h"
#include "router/endpoint/pairing.h"
#include "router/placement/scheduler.h"
#include "router/placement/retry_policy.h"
#include "router/endpoint/hot_prefixes.h"
#include "router/lineages.h"
#include "router/gate/unheld.h"
#include "router/call/usage_estimate.h"

namespace warmgate::router {

struct Router::State {
  Call& ask(CallId id) {
    Call& call = calls.at(id);
    context.asking = &call;
    return call;
  }

  Decision answer(Call& call) {
    context.asking = nullptr;
    std::vector<Hold> holds = std::exchange(call.decision.holds, {});
    std::vector<QueueWait> queue_waits = std::exchange(call.decision.queue_waits, {});
    Decision decision = call.decision;
    decision.holds = std::move(holds);
    decision.queue_waits = std::move(queue_waits);
    return decision;
  }

  Endpoint* endpointOf(const Call& call) {
    return call.decision.endpoint ? &endpoints[*call.decision.endpoint] : nullptr;
  }

  // Takes a call from its endpoints, and gives those, which must then be settled.
  std::array<Endpoint*, 2> leave(Call& call, const Outcome& outcome, bool retries) {
    Endpoint* endpoint = endpointOf(call);
    const std::optional<EndpointId> decoder_id = std::exchange(call.decision.decoder, {});
    Endpoint* decoder = decoder_id ? &endpoints[*decoder_id] : nullptr;
    const bool at_decoder = decoder != nullptr && outcome.fault.at_decoder;
    // A leg that is cancelled for the other's failure says nothing of its endpoint.
    const Outcome cancelled{.reason = journal::Code::Regrouped};
    if (decoder != nullptr) {
      decoder->onDecodeEnded(call, outcome.reason && !at_decoder ? cancelled : outcome);
    }
    if (endpoint != nullptr) {
      endpoint->remove(call, at_decoder ? cancelled : outcome);
    }
    if (call.stage == Call::Stage::Sent || call.stage == Call::Stage::Decoding) {
      failover.judge(call, at_decoder ? *decoder : *endpoint, outcome, retries);
    }
    return {decoder, endpoint}; // The decoder first, so that its permit goes to the longest wait.
  }

  void settle(const std::array<Endpoint*, 2>& left) {
    for (Endpoint* endpoint : left) {
      if (endpoint != nullptr) {
        dispatcher.settle(*endpoint);
      }
    }
  }

  // Gives the length of a prefix that has become hot enough to keep, or 0.
  size_t countHeat(Call& call) {
    const Request& request = *call.request;
    if (call.length() < kBlockBytes || request.hint.off || request.scan.skips_cache) {
      return 0;
    }
    const Endpoint& first = endpoints[call.route->endpoints[0]];
    call.min_shared = first.minShared(call);
    const PrefixIndex::Path path = context.index.pathOf(*call.fingerprint);
    const size_t shared = path.continues() ? 0 : std::min(path.known(), request.shareable);
    hot.count(call, shared, first.rates(), context.now);
    if (!request.isWorthKeeping()) {
      return 0;
    }
    // A client's credential is not ours to keep, so the copy must be of use without it.
    if (request.caller == Hash() ||
        std::ranges::any_of(call.route->endpoints,
                            [this](EndpointId id) { return endpoints[id].takesOwnRequests(); })) {
      return context.kept.count(call, shared, context.now);
    }
    if (shared >= call.min_shared && context.kept.keepsHot(*call.route) &&
        !std::exchange(advised_of_credentials, true)) {
      context.effects.push_back(
          {.kind = Effect::Kind::Advise,
           .endpoint = call.route->endpoints[0],
           .advice = "it needs a credential, and a client's is not kept, so a restart here will "
                     "find nothing to rewarm; set its api_key_env"});
    }
    return 0;
  }

  void placeDisplaced() {
    if (!context.displacing.empty()) {
      dispatcher.settle(endpoints[context.displacing.front()]);
    }
  }

  void checkPins() {
    for (Endpoint* endpoint : endpoints.all()) {
      endpoint->checkPinsSoon();
      endpoint->advance();
    }
  }

  Context context;
  WaitRegistry room{context};
  std::unordered_map<CallId, Call> calls;
  Fleet endpoints{context, room};
  Decoders decoders{endpoints, context};
  Placement placement{endpoints, context, room};
  Scheduler dispatcher{endpoints, placement, context, room};
  RetryPolicy failover{endpoints, placement, context};
  Peers peers{endpoints, dispatcher, context};
  Lineages lineages{endpoints, context};
  HotPrefixes hot;
  bool advised_of_credentials = false;
};

Router::Router(const config::Config& config) : state_(std::make_unique<State>()) {
  std::vector<EndpointId> positions(config.endpoints.size());
  std::iota(positions.begin(), positions.end(), 0);
  configure(config, positions);
}

Router::~Router() = default;

void Router::configure(const config::Config& config, std::span<const EndpointId> ids) {
  state_->context.renewal_room = config.limits.max_buffered / 8;
  state_->context.kept.configure(config, ids);
  state_->room.configure(config);
  state_->placement.configure();
  state_->failover.configure(config);
  state_->endpoints.configure(config, ids);
  state_->placeDisplaced();
}

void Router::followDiscovery(std::span<const std::shared_ptr<const config::Route>> routes) {
  state_->lineages.update(routes);
  for (auto& [id, call] : state_->calls) {
    state_->lineages.follow(call);
  }
  state_->placeDisplaced();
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
    if (due.of == Deadline::Of::Queues) {
      state_->dispatcher.reviewQueues();
      continue;
    }
    Endpoint& endpoint = state_->endpoints[due.endpoint];
    if (due.of == Deadline::Of::Call) {
      state_->dispatcher.onDeadline(state_->calls.at(due.id), endpoint);
    } else if (due.of == Deadline::Of::Endpoint) {
      endpoint.onDeadline();
    } else {
      endpoint.onWarmerDeadline(due.id);
    }
    state_->dispatcher.settle(endpoint);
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

Decision Router::arrive(Arrival arrival) {
  Call& call = state_->calls[arrival.id];
  state_->context.asking = &call;
  call.id = arrival.id;
  call.worker = arrival.worker;
  call.route = std::move(arrival.route);
  call.request = std::move(arrival.request);
  call.api = call.request->api;
  call.pinned = arrival.pinned;
  call.qos = arrival.qos;
  call.is_traced = arrival.is_traced;
  call.arrived_at = state_->context.now;
  call.size = call.request->body.size();
  if (const std::optional<Prompt>& prompt = call.request->prompt) {
    call.fingerprint = prompt->fingerprint();
    call.size = prompt->length();
    call.plain_text_bytes = prompt->isPlainText() ? prompt->length() : 0;
  }
  state_->lineages.follow(call);
  state_->failover.onArrival(call);
  const size_t keep = state_->countHeat(call);
  state_->dispatcher.place(call);
  Decision decision = state_->answer(call);
  decision.keep = keep;
  return decision;
}

Decision Router::decision(CallId id) {
  return state_->answer(state_->ask(id));
}

Decision Router::answered(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.decision.generation == generation && call.stage == Call::Stage::Decoding) {
    call.answered = true;
    call.request.reset();
  } else if (call.decision.generation == generation && !call.answered) {
    Endpoint& endpoint = *state_->endpointOf(call);
    endpoint.onCallAnswered(call);
    state_->dispatcher.settle(endpoint);
  }
  return state_->answer(call);
}

void Router::prefilled(CallId id, uint32_t generation, const Outcome& outcome) {
  Call& call = state_->calls.at(id);
  if (call.decision.generation == generation && call.stage == Call::Stage::Sent) {
    Endpoint& endpoint = *state_->endpointOf(call);
    endpoint.onPrefilled(call, outcome);
    state_->dispatcher.settle(endpoint);
  }
}

Decision Router::committed(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.decision.generation == generation) {
    call.decision.withdrawable = false;
  }
  return state_->answer(call);
}

Decision Router::retry(CallId id, uint32_t generation, const Outcome& outcome) {
  Call& call = state_->ask(id);
  if (call.decision.generation != generation) {
    return state_->answer(call);
  }
  call.decision.withdrawable = false;
  if (Endpoint* next = state_->failover.chooseRetry(call, outcome)) {
    const auto left = state_->leave(call, outcome, true);
    call.forgetAttempt();
    state_->dispatcher.retry(call, *next);
    state_->settle(left);
  }
  return state_->answer(call);
}

Decision Router::resend(CallId id) {
  ++state_->context.counters.failed_attempts[static_cast<size_t>(journal::Code::UpstreamRejected)];
  return decision(id);
}

Decision Router::finish(CallId id, const Outcome& outcome) {
  Decision decision;
  if (const auto found = state_->calls.find(id); found != state_->calls.end()) {
    Call& call = found->second;
    state_->context.asking = &call;
    if (call.stage == Call::Stage::Sent || call.stage == Call::Stage::Decoding) {
      call.decision.estimated_usage = estimateUsage(call, outcome, state_->endpointOf(call)->rates());
    }
    const auto left = state_->leave(call, outcome, false);
    decision = state_->answer(call);
    state_->calls.erase(found);
    state_->settle(left);
  }
  state_->context.counters.countCall(outcome, decision);
  return decision;
}

std::optional<PrewarmOrder> Router::beginPrewarm(EndpointId endpoint, WarmerId id) {
  Endpoint* at = state_->endpoints.find(endpoint);
  const Warmer* prewarm = at != nullptr ? at->gate().begin(id) : nullptr;
  if (prewarm == nullptr) {
    return std::nullopt;
  }
  const Endpoint* decoder =
      at->role() == config::Role::Prefill && at->engine() == config::EngineKind::Sglang
          ? state_->decoders.choose({*at, *prewarm->route, *prewarm->request}, id)
          : nullptr;
  const PrewarmPolicy policy = at->gate().policyFor(*prewarm->route, *prewarm->request);
  return PrewarmOrder{prewarm->route,
                      prewarm->request,
                      prewarm->length,
                      {at->engine(), prewarm->pinned ? prewarm->slot : std::nullopt, prewarm->mark},
                      prewarm->cause,
                      prewarm->sender,
                      decoder != nullptr ? std::optional(decoder->id()) : std::nullopt,
                      policy.worstUsage(at->rates().tokensIn(prewarm->length, &prewarm->prompt())),
                      writtenFor(*prewarm->request, prewarm->length, policy.recipient().rules)
                          .value_or(journal::CacheTtl::Usual)};
}

bool Router::endPrewarm(EndpointId endpoint, WarmerId id, const PrewarmResult& result) {
  const bool sender_has_cost = state_->endpoints[endpoint].onPrewarmEnded(id, result);
  state_->dispatcher.settle(state_->endpoints[endpoint]);
  return sender_has_cost;
}

SlotCopy Router::beginCopy(EndpointId endpoint, WarmerId id) {
  return state_->endpoints[endpoint].gate().begin(id)->copy;
}

void Router::endCopy(EndpointId endpoint, WarmerId id, const SlotCopy& copy) {
  state_->endpoints[endpoint].gate().onCopyEnded(id, copy);
  state_->dispatcher.settle(state_->endpoints[endpoint]);
}

void Router::observe(EndpointId endpoint, const HealthReport& seen) {
  state_->endpoints[endpoint].observe(seen);
  state_->dispatcher.settle(state_->endpoints[endpoint]);
}

void Router::onKvEviction(EndpointId endpoint, const KvEviction& news) {
  state_->endpoints[endpoint].onCacheNews(news);
  state_->dispatcher.settle(state_->endpoints[endpoint]);
}

Result<void> Router::setRole(EndpointId endpoint, config::Role role) {
  return state_->endpoints.setRole(endpoint, role).map([&] {
    state_->dispatcher.settle(state_->endpoints[endpoint]);
  });
}

void Router::setDraining(EndpointId endpoint, bool draining) {
  if (Endpoint* known = state_->endpoints.find(endpoint)) {
    known->setDraining(draining);
    state_->dispatcher.settle(*known);
  }
}

void Router::keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy,
                  size_t length) {
  state_->context.kept.keep(route, id, std::move(copy), length);
}

void Router::setConfiguredPins(std::span<const Pin> pins) {
  state_->context.kept.unpin(true);
  for (const Pin& pin : pins) {
    state_->context.kept.pin(pin.route, {pin.request, true});
  }
  state_->checkPins();
}

bool Router::addPin(const Pin& pin) {
  const bool added = state_->context.kept.pin(pin.route, {pin.request, false});
  state_->checkPins();
  return added;
}

size_t Router::dropAddedPins() {
  const size_t dropped = state_->context.kept.unpin(false);
  state_->checkPins();
  return dropped;
}

void Router::setSharing(Sharing sharing) {
  state_->context.sharing = sharing;
}

std::vector<PeerEvent> Router::takePeerEvents() {
  return std::exchange(state_->context.notices, {});
}

void Router::hear(const Speaker& speaker, std::span<const PeerEvent> notices) {
  for (const PeerEvent& notice : notices) {
    state_->peers.hear(speaker, notice);
  }
}

void Router::forgetPeer(uint64_t speaker) {
  state_->peers.forget(speaker);
}

void Router::drain() {
  state_->context.draining = true;
  for (Endpoint* endpoint : state_->endpoints.all()) {
    endpoint->gate().releaseAll();
    if (!endpoint->takesCalls() || endpoint->role() == config::Role::Prefill) {
      state_->context.displacing.push_back(endpoint->id());
    }
    state_->dispatcher.settle(*endpoint);
  }
}

Load Router::load() const {
  Load load{.waiting_by_reason = state_->room.byReason(),
            .waited = state_->room.waited(),
            .kept_bytes = state_->context.kept.bytes(),
            .counters = state_->context.counters,
            .endpoints = state_->endpoints.load()};
  for (const EndpointLoad& endpoint : load.endpoints) {
    load.running += endpoint.running;
    load.waiting += endpoint.waiting;
  }
  if (state_->endpoints.hasHadRoles()) {
    // A call whose legs both run is one call.
    load.running -= std::ranges::count_if(state_->calls, [](const auto& entry) {
      return entry.second.decision.decoder && entry.second.stage == Call::Stage::Sent;
    });
  }
  assert(load.isConsistent());
  return load;
}

std::optional<CallStatus> Router::statusOf(CallId id) const {
  const auto found = state_->calls.find(id);
  if (found == state_->calls.end() || !found->second.decision.endpoint ||
      found->second.stage == Call::Stage::Refused) {
    return std::nullopt;
  }
  const Call& call = found->second;
  if (call.decision.action == Decision::Action::Wait) {
    return CallStatus{*call.decision.endpoint, call.wait_reason,
                    state_->context.now - call.waiting_since};
  }
  return CallStatus{call.stage == Call::Stage::Decoding ? *call.decision.decoder
                                                      : *call.decision.endpoint};
}

std::vector<PrefixLoad> Router::hotPrefixes() const {
  return state_->hot.load(state_->endpoints, state_->context);
}

} // namespace warmgate::router
