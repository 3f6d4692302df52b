#include "router/router.h"

#include <unordered_map>

#include "router/call/usage_estimate.h"
#include "router/endpoint/completion.h"
#include "router/endpoint/hot_prefixes.h"
#include "router/fleet/announcer.h"
#include "router/fleet/replica_needs.h"
#include "router/fleet/role_balancer.h"
#include "router/fleet/turn_mover.h"
#include "router/placement/form_policy.h"
#include "router/placement/outlier_policy.h"
#include "router/placement/peer_listener.h"
#include "router/placement/retry_policy.h"
#include "router/placement/watchdog.h"
#include "router/sessions/session_admission.h"

namespace warmgate::router {

struct Router::State {
  // The call gets its decision as the event's result.
  Call& ask(CallId id) {
    outbox.setAsking(id);
    return calls.at(id);
  }

  Decision answer(Call& call) {
    outbox.setAsking(std::nullopt);
    call.decision.may_lack_api =
        call.is<stage::Sent>() && call.request && mayLackApi(endpoints[call.endpoint()], call);
    call.decision.is_at_fallback = call.decision.endpoint &&
                                   call.pool->fallback(call.endpoint()) != nullptr &&
                                   !call.pool->isMember(call.endpoint());
    return call.takeDecision();
  }

  // Places a new call, once it has the form in which endpoints will cache it. `given` is the form
  // that the gateway has just handed in.
  Decision begin(Call& call, const std::optional<Form>& given) {
    if (!scheduler.prepare(call)) {
      return answer(call);
    }
    call.has_been_counted = true;
    const size_t keep = call.forms.in_use == given ? hot.count(call) : 0;
    sessions.onArrival(call);
    Decision decision = answer(call);
    decision.keep = keep;
    return decision;
  }

  // The epilogue of an event. Either endpoint may be null.
  void settle(std::array<Endpoint*, 2> concerned) {
    for (Endpoint* endpoint : concerned) {
      if (endpoint != nullptr) {
        scheduler.settle(*endpoint);
        sessions.offer(*endpoint);
      }
    }
  }

  // Removes a call from its endpoints, and returns them. The decoder comes first, so that its
  // permit goes to the call that has waited longest.
  std::array<Endpoint*, 2> leave(Call& call, const Outcome& outcome, bool retries) {
    Endpoint* endpoint = call.decision.endpoint ? &endpoints[call.endpoint()] : nullptr;
    const std::optional<EndpointId> decoder_id = std::exchange(call.decision.decoder, {});
    Endpoint* decoder = decoder_id ? &endpoints[*decoder_id] : nullptr;
    const bool at_decoder = decoder != nullptr && outcome.error && outcome.error->at_decoder;
    pairing.endHandOff(call);
    // A leg that is cancelled for the other's failure says nothing of its endpoint.
    const Outcome cancelled{.reason = journal::Code::Regrouped};
    if (decoder != nullptr) {
      completion.onDecodeEnded(*decoder, call, outcome.reason && !at_decoder ? cancelled : outcome);
    }
    if (call.is<stage::Paused>()) {
      sessions.onGone(call);
    } else if (call.is<stage::Translating>()) {
      waits.freePlace(call);
    } else if (endpoint != nullptr) {
      completion.remove(*endpoint, call, at_decoder ? cancelled : outcome);
    }
    if (call.isRunning() && outcome.error) {
      // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a running call has an endpoint
      outliers.onFailure(call, at_decoder ? *decoder : *endpoint, *outcome.error, retries);
    } else if (call.isRunning() && !outcome.reason) {
      outliers.onAnswered(call);
    }
    return {decoder, endpoint};
  }

  // Returns the endpoint that has computed the prompt, if it still has the call.
  Endpoint* endPrefill(Call& call) {
    if (!call.is<stage::Sent>()) {
      return nullptr;
    }
    Endpoint& endpoint = endpoints[call.endpoint()];
    if (!call.attempt.is_prefilled) {
      completion.onPrefilled(endpoint, call);
    }
    return &endpoint;
  }

  void checkPins() {
    for (Endpoint* endpoint : endpoints.all()) {
      endpoint->warmup.checkPinsSoon();
      admission.advance(*endpoint);
    }
  }

  Clock clock;
  TimerQueue timers;
  Outbox outbox;
  Counters counters;
  PrefixIndex index;
  Leases leases;
  StoredPrefixes stored;
  Renewals::Budget renewal_budget;
  WaitRegistry waits{clock, timers};
  std::unordered_map<CallId, Call> calls;
  Endpoints endpoints{
      {clock, timers, outbox, counters, index, waits, leases, stored, renewal_budget}};
  Pairing pairing{endpoints};
  Lifecycle lifecycle{clock, timers, outbox, endpoints};
  Admission admission{clock, outbox, counters, waits, endpoints, pairing, lifecycle};
  Completion completion{clock, outbox, counters, waits, admission, lifecycle};
  Membership membership{outbox, endpoints, admission, lifecycle};
  HotPrefixes hot{clock, outbox, index, endpoints, stored};
  Placement placement{clock, index, waits, endpoints, pairing, admission};
  Scheduler scheduler{clock,     timers,  outbox,    counters, waits,
                      endpoints, pairing, admission, placement};
  SessionAdmission sessions{clock, timers, index, waits, endpoints, placement, scheduler};
  RetryPolicy retry_policy{clock, counters, admission, placement};
  OutlierPolicy outliers{clock, counters, endpoints, lifecycle};
  Watchdog watchdog{clock, timers, outbox, calls, endpoints, outliers, scheduler};
  PeerListener peers{clock, leases, endpoints, membership, lifecycle, admission, scheduler};
  TurnMover mover{clock, index, endpoints};
  RoleBalancer roles{clock, timers, outbox, endpoints, membership, lifecycle, scheduler};
  Announcer announcer{outbox, leases, calls, endpoints, membership, roles};
};

Router::Router() : state_(std::make_unique<State>()) {}

Router::~Router() = default;

void Router::configure(std::shared_ptr<const config::Config> config, const Members& members) {
  state_->renewal_budget.limit = config->limits.max_buffered / 8;
  state_->waits.configure(*config);
  state_->retry_policy.configure(*config);
  state_->sessions.configure(*config);
  state_->stored.configure(*config, state_->membership.configure(config));
  setMembers(members);
}

void Router::setMembers(const Members& members) {
  State& state = *state_;
  state.membership.setMembers(members);
  state.roles.reviewSoon();
  std::set<EndpointId> left_behind; // Calls wait there, and it has left their pools.
  for (const auto& [id, call] : state.calls) {
    if ((call.is<stage::Held>() || call.is<stage::Queued>()) && !call.pinned &&
        !call.pool->isMember(call.endpoint()) && call.pool->fallback(call.endpoint()) == nullptr) {
      left_behind.insert(call.endpoint());
    }
  }
  for (const EndpointId id : left_behind) {
    state.lifecycle.displace(state.endpoints[id]);
  }
  if (!state.endpoints.displacing.empty()) {
    state.settle({&state.endpoints[state.endpoints.displacing.front()]});
  }
}

std::vector<EndpointId> Router::dropUnused() {
  std::set<EndpointId> in_use;
  for (const auto& [id, call] : state_->calls) {
    for (const std::optional<EndpointId> named :
         {call.decision.endpoint, call.decision.decoder, call.pinned}) {
      if (named) {
        in_use.insert(*named);
      }
    }
    in_use.insert(call.retries.failed_at.begin(), call.retries.failed_at.end());
    for (const Hold& hold : call.decision.holds) {
      in_use.insert(hold.endpoint);
    }
  }
  return state_->membership.dropUnused(std::move(in_use));
}

void Router::advanceTo(MonoTime now) {
  State& state = *state_;
  for (auto due = state.timers.first(); due && due->at <= now; due = state.timers.first()) {
    // Each wait ends at its own deadline, however late we hear of the time.
    state.clock.now = std::max(state.clock.now, due->at);
    if (due->of == Deadline::Of::Queues || due->of == Deadline::Of::Watchdog) {
      due->of == Deadline::Of::Queues ? state.scheduler.reviewQueues() : state.watchdog.review();
      continue;
    }
    if (due->of == Deadline::Of::Roles) {
      state.roles.review();
      continue;
    }
    if (due->of == Deadline::Of::Sessions || due->of == Deadline::Of::Pause) {
      due->of == Deadline::Of::Pause ? state.sessions.onDeadline(state.calls.at(due->id))
                                     : state.sessions.review();
      continue;
    }
    Endpoint& endpoint = state.endpoints[due->endpoint];
    if (due->of == Deadline::Of::Call) {
      state.scheduler.onDeadline(state.calls.at(due->id), endpoint);
    } else if (due->of == Deadline::Of::Endpoint) {
      state.lifecycle.onDeadline(endpoint);
    } else if (endpoint.gate.leases.isRequesting(due->id)) {
      state.admission.onLeaseAnswered(endpoint, due->id, std::nullopt);
    } else {
      endpoint.gate.onWarmerDeadline(due->id);
    }
    state.settle({&endpoint});
  }
  state.clock.now = std::max(state.clock.now, now);
}

std::optional<MonoTime> Router::nextDeadline() const {
  const std::optional<Deadline> first = state_->timers.first();
  return first ? std::optional(first->at) : std::nullopt;
}

std::vector<Effect> Router::takeEffects() {
  return state_->outbox.takeEffects();
}

Decision Router::arrive(Arrival arrival) {
  const CallId id = arrival.id;
  const bool is_pinned = !arrival.pinned.empty();
  std::shared_ptr<Pool> pool = state_->membership.poolOf(std::move(arrival.route));
  const std::optional<EndpointId> pinned = state_->membership.findIn(*pool, arrival.pinned);
  ensure(
      state_->calls.try_emplace(id, std::move(arrival), std::move(pool), pinned, state_->clock.now)
          .second);
  Call& call = state_->ask(id);
  call.pool->called_at = state_->clock.now;
  state_->retry_policy.onArrival(call);
  if (call.pool->hasAlternatives()) {
    state_->watchdog.start();
  }
  if (is_pinned && !pinned && call.client_api == Api::Stored) {
    // Discovery has just dropped the holder of its stored state, and no other endpoint has that.
    state_->admission.refuse(call, journal::Code::EngineUnavailable);
    return state_->answer(call);
  }
  return state_->begin(call, std::nullopt);
}

Decision Router::translated(CallId id, const Form& form, std::shared_ptr<const Request> request) {
  Call& call = state_->ask(id);
  call.forms.made.emplace_back(form, std::move(request));
  if (!call.is<stage::Translating>()) {
    return state_->answer(call);
  }
  call.become<stage::Unassigned>();
  if (!call.has_been_counted) {
    return state_->begin(call, form);
  }
  state_->scheduler.onTranslated(call);
  return state_->answer(call);
}

Decision Router::lacksApi(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.decision.generation != generation) {
    return state_->answer(call);
  }
  Endpoint& endpoint = state_->endpoints[call.endpoint()];
  if (call.forms.in_use) {
    endpoint.apis.forget(); // It knows neither path, so its first 404 proved nothing.
    return state_->answer(call);
  }
  const auto left = state_->leave(call, {.reason = journal::Code::Regrouped}, true);
  if (endpoint.apis.serves(call.client_api)) {
    state_->outbox.add(effect::Advise{endpoint.id, call.client_api == Api::Messages
                                                       ? "it does not serve /v1/messages"
                                                       : "it does not serve /v1/responses"});
  }
  endpoint.apis.onLacked(call.client_api, state_->clock.now);
  ++state_->counters.failed_attempts[static_cast<size_t>(journal::Code::UpstreamRejected)];
  call.forms.lacked_at.push_back(endpoint.id);
  call.forgetAttempt();
  state_->lifecycle.displace(endpoint);
  state_->scheduler.place(call);
  state_->settle(left);
  return state_->answer(call);
}

Decision Router::decision(CallId id) {
  Call& call = state_->ask(id);
  ensure(!call.is<stage::Unassigned>());
  return state_->answer(call);
}

Decision Router::answered(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.decision.generation == generation && call.request && ensure(call.isRunning())) {
    Endpoint* prefill = state_->endPrefill(call);
    state_->pairing.endHandOff(call);
    state_->outliers.onAnswered(call);
    call.request.reset();
    call.forms.made.clear();
    state_->settle(
        {prefill, call.decision.decoder ? &state_->endpoints[*call.decision.decoder] : nullptr});
  }
  return state_->answer(call);
}

Decision Router::began(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  if (call.decision.generation == generation) {
    state_->settle({state_->endPrefill(call)});
  }
  return state_->answer(call);
}

void Router::prefilled(CallId id, uint32_t generation, const Outcome& outcome) {
  Call& call = state_->calls.at(id);
  if (call.decision.generation != generation || !call.is<stage::Sent>()) {
    return;
  }
  Endpoint& endpoint = state_->endpoints[call.endpoint()];
  if (!outcome.reason) {
    state_->pairing.onPrefilled(endpoint, call, !outcome.lacks_hand_off, state_->clock.now);
    state_->endPrefill(call);
  }
  state_->completion.remove(endpoint, call, outcome);
  call.become<stage::Decoding>();
  state_->settle({&endpoint});
}

Decision Router::committed(CallId id, uint32_t generation) {
  Call& call = state_->ask(id);
  call.decision.withdrawable &= call.decision.generation != generation;
  return state_->answer(call);
}

Decision Router::retry(CallId id, uint32_t generation, const UpstreamError& error) {
  Call& call = state_->ask(id);
  if (call.decision.generation != generation) {
    return state_->answer(call);
  }
  call.decision.withdrawable = false;
  if (!error.is_given_up && !call.attempt.failed_at) {
    call.attempt.failed_at = state_->clock.now;
  }
  const RetryPolicy::Choice choice = state_->retry_policy.chooseRetry(call, error);
  if (choice.next != nullptr) {
    const auto left = state_->leave(call, {.reason = error.code, .error = error}, true);
    call.forgetAttempt();
    state_->scheduler.retry(call, *choice.next);
    state_->settle(left);
  }
  Decision decision = state_->answer(call);
  decision.form_for_retry = choice.missing_form;
  return decision;
}

Decision Router::resend(CallId id) {
  ++state_->counters.failed_attempts[static_cast<size_t>(journal::Code::UpstreamRejected)];
  return decision(id);
}

Decision Router::finish(CallId id, const Outcome& outcome) {
  Decision decision;
  if (state_->calls.contains(id)) {
    Call& call = state_->ask(id);
    if (call.isRunning()) {
      const Endpoint& at = state_->endpoints[call.endpoint()];
      call.decision.estimated_usage =
          estimateUsage(call, outcome, at.rates, at.load.latency(), state_->clock.now);
    }
    const auto left = state_->leave(call, outcome, false);
    decision = state_->answer(call);
    state_->calls.erase(id);
    state_->settle(left);
  }
  state_->counters.countCall(outcome, decision);
  return decision;
}

std::optional<PrewarmOrder> Router::beginPrewarm(EndpointId endpoint, WarmerId id) {
  Endpoint* at = state_->endpoints.find(endpoint);
  std::optional<PrewarmOrder> order = at != nullptr ? at->gate.jobs.beginPrewarm(id) : std::nullopt;
  if (order && at->status.role() == config::Role::Prefill &&
      at->status.profile().hand_off == config::HandOff::Bootstrap) {
    const Pairing::Need need{*at, *state_->membership.poolOf(order->route), *order->request};
    if (const Endpoint* decoder = state_->pairing.chooseDecoder(need, id)) {
      order->decoder = decoder->id;
    }
  }
  return order;
}

bool Router::endPrewarm(EndpointId endpoint, WarmerId id, const PrewarmResult& result) {
  Endpoint& at = state_->endpoints[endpoint];
  const bool sender_has_cost = state_->completion.onPrewarmEnded(at, id, result);
  state_->settle({&at});
  return sender_has_cost;
}

SlotCopy Router::beginCopy(EndpointId endpoint, WarmerId id) {
  return state_->endpoints[endpoint].gate.warmers.at(id).as<kind::Copy>()->order;
}

void Router::endCopy(EndpointId endpoint, WarmerId id, const SlotCopy& copy) {
  state_->endpoints[endpoint].gate.jobs.onCopyEnded(id, copy);
  state_->settle({&state_->endpoints[endpoint]});
}

void Router::observe(EndpointId endpoint, const HealthReport& report) {
  state_->lifecycle.observe(state_->endpoints[endpoint], report);
  if (report.is_frozen) {
    state_->watchdog.giveUpOn(state_->endpoints[endpoint]);
  }
  state_->settle({&state_->endpoints[endpoint]});
}

void Router::onKvEviction(EndpointId endpoint, const KvEviction& eviction) {
  Endpoint& at = state_->endpoints[endpoint];
  at.tracker.onEviction(eviction);
  if (eviction.cleared) {
    at.warmup.checkPinsSoon();
  }
  state_->settle({&at});
}

Result<void> Router::setRole(EndpointId endpoint, config::Role role) {
  Endpoint& at = state_->endpoints[endpoint];
  return state_->membership.setRole(at, role).map([&] {
    state_->roles.reviewSoon();
    state_->settle({&at});
  });
}

void Router::followRole(EndpointId endpoint, config::Role role) {
  state_->lifecycle.setRole(state_->endpoints[endpoint], role);
  state_->roles.reviewSoon();
  state_->settle({&state_->endpoints[endpoint]});
}

void Router::setDraining(EndpointId endpoint, bool draining) {
  if (Endpoint* known = state_->endpoints.find(endpoint)) {
    state_->lifecycle.setClosed(*known, EndpointStatus::Closure::Operator, draining);
    state_->settle({known});
  }
}

TurnMove Router::moveTurn(EndpointId from, std::shared_ptr<const config::Route> route,
                          const std::shared_ptr<const Request>& turn) {
  const Endpoint* leaving = state_->endpoints.find(from);
  if (leaving == nullptr || !leaving->moving_since) {
    return TurnMove::CalledOff;
  }
  const auto [step, to] =
      state_->mover.advance(*leaving, state_->membership.poolOf(std::move(route)), turn);
  state_->settle({to});
  return step;
}

void Router::endMoves(EndpointId from) {
  if (Endpoint* leaving = state_->endpoints.find(from)) {
    state_->mover.forget(*leaving);
    leaving->moving_since.reset();
    state_->lifecycle.stopServing(*leaving);
    state_->settle({leaving});
  }
}

void Router::onRoleKnown(EndpointId endpoint, std::optional<config::Role> role) {
  if (Endpoint* known = state_->endpoints.find(endpoint)) {
    state_->roles.onRoleKnown(*known, role);
    state_->settle({known});
  }
}

void Router::keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy,
                  size_t length) {
  state_->stored.keep(route, id, std::move(copy), length);
}

void Router::setConfiguredPins(std::span<const Pin> pins) {
  state_->stored.unpin(true);
  for (const Pin& pin : pins) {
    state_->stored.pin(pin.route, {pin.request, true});
  }
  state_->checkPins();
}

bool Router::addPin(const Pin& pin) {
  const bool added = state_->stored.pin(pin.route, {pin.request, false});
  state_->checkPins();
  return added;
}

size_t Router::dropAddedPins() {
  const size_t dropped = state_->stored.unpin(false);
  state_->checkPins();
  return dropped;
}

void Router::setSharing(Sharing sharing) {
  state_->outbox.setSharing(sharing);
}

std::vector<PeerEvent> Router::takePeerEvents() {
  return state_->announcer.takeEvents();
}

void Router::setDecides(bool decides) {
  state_->roles.setDecides(decides);
}

void Router::repeatLoads() {
  state_->peers.expireLoads();
  state_->announcer.repeatLoads();
}

void Router::repeatLeases(PeerId self) {
  state_->announcer.repeatLeases(self);
}

void Router::hear(const Peer& peer, std::span<const PeerEvent> events) {
  for (const PeerEvent& event : events) {
    if (event.kind == PeerEvent::Kind::Began && !peer.is_self && !peer.is_history &&
        !event.is_repeated) {
      state_->sessions.onPeerTurn(*event.prompt);
    }
    if (event.kind == PeerEvent::Kind::Began) {
      state_->peers.onBegan(peer, event);
    } else if (event.kind == PeerEvent::Kind::Load) {
      state_->peers.onLoad(peer, event);
    } else if (event.kind == PeerEvent::Kind::Finished) {
      state_->peers.onFinished(peer, event);
    } else {
      state_->peers.onEnded(peer, event);
    }
  }
}

std::vector<PeerEvent> Router::history() const {
  constexpr size_t kMostBlocks = 500'000;
  std::vector<PeerEvent> events;
  for (auto& [id, prompt] : state_->index.recentPrompts(kMostBlocks)) {
    if (const Endpoint* endpoint = state_->endpoints.find(id)) {
      events.push_back({.id = 1,
                        .endpoint = endpoint->status.salt(),
                        .prompt = std::make_shared<const Fingerprint>(std::move(prompt))});
      events.push_back({PeerEvent::Kind::Ended, 1});
    }
  }
  return events;
}

void Router::forgetPeer(PeerId peer) {
  state_->peers.forget(peer);
}

void Router::drain() {
  state_->membership.stop();
  state_->sessions.stop();
  for (Endpoint* endpoint : state_->endpoints.all()) {
    // A stopping gateway refuses the calls that wait for an endpoint or a decoder to come up.
    const bool may_be_stuck =
        !endpoint->status.takesCalls() || endpoint->status.role() == config::Role::Prefill;
    may_be_stuck ? state_->lifecycle.displace(*endpoint) : Lifecycle::releaseHeld(*endpoint);
    state_->settle({endpoint});
  }
}

Load Router::load() const {
  Load load{.waiting_by_reason = state_->waits.byReason(),
            .waited = state_->waits.waited(),
            .kept_bytes = state_->stored.bytes(),
            .counters = state_->counters,
            .endpoints = state_->membership.stats()};
  load.waiting = state_->sessions.paused();
  for (const std::shared_ptr<Pool>& pool : state_->membership.pools()) {
    addReplicaNeeds(*pool, state_->endpoints, state_->sessions.pausedBytesOf(pool->route()),
                    state_->clock.now, load.needs);
  }
  for (const EndpointLoad& endpoint : load.endpoints) {
    load.running += endpoint.running;
    load.waiting += endpoint.waiting;
  }
  if (state_->endpoints.have_had_roles) {
    // A call whose legs both run is one call.
    load.running -=
        std::ranges::count_if(state_->calls, [](const std::pair<const CallId, Call>& entry) {
          return entry.second.decision.decoder && entry.second.is<stage::Sent>();
        });
  }
  ensure(load.isConsistent());
  return load;
}

std::optional<CallStatus> Router::statusOf(CallId id) const {
  const auto found = state_->calls.find(id);
  if (found == state_->calls.end() || found->second.is<stage::Refused>() ||
      found->second.is<stage::Translating>()) {
    return std::nullopt;
  }
  const Call& call = found->second;
  if (const stage::Wait* wait = call.wait()) {
    const MonoTime now = state_->clock.now;
    const Duration left =
        std::min(queueTimeLeft(call, now), sloTimeLeft(call, now).value_or(Duration::max()));
    return CallStatus{call.decision.endpoint, wait->reason, now - wait->since,
                      call.isQueued() ? std::optional(left) : std::nullopt};
  }
  return CallStatus{call.is<stage::Decoding>() ? ensured(call.decision.decoder) : call.endpoint()};
}

uint64_t Router::sessionOf(const Fingerprint& prompt) const {
  return state_->index.sessionOf(prompt);
}

std::vector<PrefixLoad> Router::hotPrefixes() const {
  return state_->hot.stats();
}

} // namespace warmgate::router
