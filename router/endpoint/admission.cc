#include "router/endpoint/admission.h"

#include "router/call/usage_estimate.h"
#include "router/endpoint/provenance_tracer.h"
#include "router/gate/unheld.h"

namespace warmgate::router {

using journal::Code;

namespace {

bool keepsTurn(Endpoint& endpoint, const Call& call) {
  const Provenance& provenance = call.decision.provenance;
  const Request& request = *call.request;
  if (provenance.length == 0 || !call.route().prewarm.warmsDrains() ||
      !call.pool->hasAlternatives() || endpoint.status.settings().isThirdParty() || call.pinned) {
    return false;
  }
  // A client's credential is not ours to keep, so the body must be of use without it.
  return (endpoint.turns.noteCall(provenance.is_turn) || provenance.is_turn) &&
         request.isWorthKeeping() && !request.hint.off && !request.scan.skips_cache &&
         (request.caller == Hash() || endpoint.status.report().takes_own_requests);
}

} // namespace

bool Admission::canSendNow(const Endpoint& endpoint, const Call& call) const {
  if (endpoint.status.managesSlots() && !call.dialect->isGated()) {
    // Counting tokens takes no slot, so it need not queue for one.
    return endpoint.isBelowItsLimit();
  }
  return endpoint.hasPermit() && endpoint.laneHasPermit(call) &&
         (endpoint.queue.empty() || precedes(call, *endpoint.queue.next(clock_.now))) &&
         !pairing_.awaitsDecoder(endpoint, call);
}

size_t Admission::endsBeforeTurnOf(const Endpoint& endpoint, const Call& newcomer) const {
  const bool needs_slot = endpoint.status.managesSlots() && newcomer.dialect->isGated();
  const size_t limit =
      std::min(endpoint.permits(), needs_slot ? endpoint.status.report().slots : SIZE_MAX);
  const size_t wanted =
      endpoint.running + endpoint.gate.holds.size() + endpoint.queue.aheadOf(newcomer) + 1;
  return std::max(wanted - std::min(wanted, limit),
                  size_t{canSendNow(endpoint, newcomer) ? 0U : 1U});
}

void Admission::assign(Endpoint& endpoint, Call& call) {
  ensure(call.is<stage::Unassigned>());
  const EndpointStatus& status = endpoint.status;
  Attempt& attempt = call.attempt;
  attempt.lane.reset();
  call.decision.endpoint = endpoint.id;
  call.decision.rewrite.model = call.pinned ? call.pinned_model : call.pool->modelAt(endpoint.id);
  call.min_shared = endpoint.minShared(call);
  attempt.shows_prefill = call.request->scan.stream || pairing_.splits(endpoint, call);
  attempt.had_permit =
      endpoint.calls() <
      std::min(endpoint.permits(), status.managesSlots() ? status.report().slots : SIZE_MAX);
  attempt.unheld.reset();
  endpoint.findLane(call);
  OutlierDetector& outliers =
      attempt.lane && !endpoint.outliers.probation() ? attempt.lane->outliers : endpoint.outliers;
  attempt.probation = outliers.probation() ? outliers.ask() : nullptr;
  call.decision.withholds_output = outliers.probation() == OutlierDetector::Fault::ErrorAfterOutput;
  attempt.assigned_at = clock_.now;
  attempt.expected = {};
  attempt.share = {.bytes = call.size};
  call.decision.provenance = {};
  if (call.length() >= kBlockBytes && status.takesCalls()) {
    const PrefixIndex::Path path = endpoint.view.index.pathOf(*call.fingerprint);
    const size_t cached = endpoint.tracker.cachedOf(call, path);
    attempt.share.bytes -= cached;
    if (call.length() >= call.min_shared) {
      traceProvenance(call, path, cached, endpoint, endpoints_);
    }
    endpoint.tracker.onAssigned(call, path);
  }
  endpoint.load.onWaiting(attempt.share);
}

void Admission::admit(Endpoint& endpoint, Call& call, bool has_permit) {
  endpoint.findLane(call); // A reload may have made the endpoint a provider.
  has_permit =
      has_permit && !pairing_.awaitsDecoder(endpoint, call) && endpoint.laneHasPermit(call);
  if (endpoint.status.settings().api_key.empty()) {
    endpoint.limiter.onCaller(clock_.now, call.request->caller);
  }
  const Duration pause = endpoint.pauseLeft(call);
  if (pause > std::max(queueTimeLeft(call, clock_.now), Duration::zero())) {
    refuse(endpoint, call, Code::EngineBusy);
    return;
  }
  // A pre-warm would be sent in spite of its lane's pause.
  const bool is_gated =
      endpoint.status.takesCalls() && (!call.attempt.lane || pause == Duration::zero());
  const Plan plan = is_gated ? endpoint.gate.plan(call, has_permit) : Plan::pass();
  // A gateway that is stopping will not see the endpoint come back.
  const bool is_futile = endpoint.status.isStopping() && !pairing_.canServe(endpoint, call);
  if (plan.holds()) {
    if (Call* running = plan.withdraws()) {
      withdraw(endpoint, *running);
    }
    endpoint.gate.hold(call, plan);
  } else if (has_permit) {
    send(endpoint, call);
  } else if (is_futile) {
    refuse(endpoint, call, Code::ServerRestarting);
  } else if (waits_.canQueue(call)) {
    enqueue(endpoint, call);
  } else {
    refuse(endpoint, call, reasonFor(endpoint, call, endpoint.refusalWhenFull()));
  }
  if (!call.is<stage::Sent>()) {
    endpoint.gate.leases.endLease(call, journal::Ending::Abandoned);
  }
}

void Admission::withdraw(Endpoint& endpoint, Call& call) {
  --endpoint.running;
  if (call.attempt.lane) {
    --call.attempt.lane->running;
  }
  ++counters_.failed_attempts[static_cast<size_t>(Code::Regrouped)];
  endpoint.gate.onCallGone(call, {.reason = Code::Regrouped});
  endpoint.load.onWaiting(call.attempt.share);
  call.become<stage::Unassigned>();
  call.gate.was_withdrawn = true;
  ++call.decision.generation;
  call.wake(outbox_);
}

void Admission::send(Endpoint& endpoint, Call& call) {
  Decision& decision = call.decision;
  Attempt& attempt = call.attempt;
  ++endpoint.running;
  waits_.freePlace(call);
  call.become<stage::Sent>();
  attempt.sent_at = clock_.now;
  attempt.limiter_round = (attempt.lane ? attempt.lane->limiter : endpoint.limiter).round();
  // What a pre-warm computed for it is its work too.
  const auto work = static_cast<double>(endpoint.rates.tokensIn(attempt.share.bytes));
  if (attempt.lane) {
    ++attempt.lane->running;
    attempt.lane->parked.endTurn(call, work);
  }
  decision.action = Decision::Action::Send;
  ++decision.generation;
  decision.rewrite = {endpoint.status.engine(), decision.rewrite.model};
  decision.withdrawable = false;
  decision.retriable = call.route().retries > 0 && call.pool->hasAlternatives() && !call.pinned;
  if (pairing_.splits(endpoint, call)) {
    Endpoint& decoder = *pairing_.chooseDecoder(Pairing::Need::of(endpoint, call), call.id);
    decision.decoder = decoder.id;
    attempt.decoder_limiter_round = decoder.limiter.round();
    ++decoder.running;
    decoder.handed_bytes += call.size;
    outbox_.noteLoadOf(decoder.id);
  }
  endpoint.tracker.onSent(call);
  endpoint.queue.endTurn(call, work);
  endpoint.load.onSent(attempt.share, call.size - std::min(call.size, attempt.warmed_to),
                       attempt.shows_prefill);
  endpoint.gate.onCallSent(call);
  const ModelRules rules = endpoint.view.rulesOf(*call.pool, *call.request);
  attempt.cache_use = expectedCacheUse(call, endpoint.status, rules);
  completeProvenance(call, endpoint, rules);
  decision.keeps_turn = keepsTurn(endpoint, call);
  endpoint.turns.kept_at = decision.keeps_turn ? clock_.now : endpoint.turns.kept_at;
  decision.cache_ttl = writtenFor(*call.request, call.request->lastBreakpoint(), rules)
                           .value_or(journal::CacheTtl::Usual);
  call.wake(outbox_);
}

void Admission::enqueue(Endpoint& endpoint, Call& call) {
  if (!endpoint.laneHasPermit(call)) {
    call.attempt.is_parked = true;
    call.attempt.lane->parked.push(call);
    waits_.enter(call, Code::UpstreamRateLimit);
    return;
  }
  endpoint.queue.push(call);
  ++endpoint.queued_by_pool[call.pool.get()];
  endpoints_.crowded.insert(endpoint.id);
  waits_.enter(call, reasonFor(endpoint, call, endpoint.queued_for));
  if (endpoint.status.takesCalls()) {
    endpoint.gate.holds.list(call);
  }
}

void Admission::backOff(Endpoint& endpoint, Call& call) {
  ++endpoint.backing_off;
  waits_.enter(call, Code::RetryBackoff);
}

void Admission::dequeue(Endpoint& endpoint, Call& call) {
  if (call.is<stage::Backoff>()) {
    --endpoint.backing_off;
  } else if (std::exchange(call.attempt.is_parked, false)) {
    call.attempt.lane->parked.erase(call);
  } else {
    endpoint.queue.erase(call);
    if (--endpoint.queued_by_pool[call.pool.get()] == 0) {
      endpoint.queued_by_pool.erase(call.pool.get());
    }
  }
  if (endpoint.queue.empty()) {
    endpoints_.crowded.erase(endpoint.id);
  }
  waits_.leave(call);
}

void Admission::unassign(Endpoint& endpoint, Call& call) {
  endpoint.gate.holds.unlist(call);
  endpoint.gate.leases.endLease(call, journal::Ending::Abandoned);
  endpoint.load.onGone(call.attempt.share);
  endpoint.tracker.onUnassigned(call);
  call.attempt.warmed_to = 0;
  call.attempt.probation.reset();
}

void Admission::refuse(Endpoint& endpoint, Call& call, Code code) {
  unassign(endpoint, call);
  call.decision.come_back_after = endpoint.pauseLeft(call);
  refuse(call, code);
}

void Admission::refuse(Call& call, Code code) {
  waits_.freePlace(call);
  call.become<stage::Refused>();
  call.decision.action = Decision::Action::Refuse;
  call.decision.refusal = code;
  call.wake(outbox_);
}

std::vector<Call*> Admission::takeDisplaced(Endpoint& endpoint) {
  std::vector<Call*> displaced;
  while (Call* call = endpoint.gate.holds.takeReleased(nullptr)) {
    displaced.push_back(call);
  }
  const auto take_all = [&](const FairQueue& queue) {
    for (Call* call : queue.front(clock_.now, queue.size())) {
      dequeue(endpoint, *call);
      displaced.push_back(call);
    }
  };
  take_all(endpoint.queue);
  for (const ModelLanes::Lane& lane : endpoint.lanes.watched()) {
    take_all(lane->parked);
  }
  // The newest is unassigned first, since each call retracts only its own use of the cache.
  std::ranges::sort(displaced, std::greater(), &Call::id);
  for (Call* call : displaced) {
    unassign(endpoint, *call);
  }
  return displaced;
}

void Admission::onLeaseAnswered(Endpoint& endpoint, WarmerId id,
                                std::optional<LeaseConflict> conflict) {
  if (!endpoint.gate.leases.isRequesting(id)) {
    return;
  }
  const bool granted = conflict.value_or(LeaseConflict::None) == LeaseConflict::None;
  ++(!conflict ? counters_.leases_unanswered
     : granted ? counters_.leases_granted
               : counters_.leases_lost);
  if (const auto& waiters = endpoint.gate.warmers.at(id).waiters;
      conflict == LeaseConflict::Elsewhere && !waiters.empty()) {
    // None of them has been sent, so the prefix is not here, and they should follow the winner.
    const Call& first = *waiters.begin()->second;
    endpoint.cache.retractSince(*first.fingerprint, first.attempt.expected.cached,
                                first.attempt.placed_at.value_or(clock_.now));
    endpoints_.displacing.push_back(endpoint.id);
  }
  if (Call* holder = endpoint.gate.leases.endRequest(id, granted)) {
    admit(endpoint, *holder, endpoint.hasPermit());
  }
}

void Admission::advance(Endpoint& endpoint) {
  Lifecycle::applySettings(endpoint);
  if (const Code reason = endpoint.waitReason();
      std::exchange(endpoint.queued_for, reason) != reason) {
    for (Call* call : endpoint.queue.front(clock_.now, endpoint.queue.size())) {
      waits_.leave(*call);
      waits_.enter(*call, reasonFor(endpoint, *call, reason));
    }
  }
  endpoint.gate.releaseWarm();
  handOutPermits(endpoint);
  if (outbox_.sharing() != Sharing::Off && endpoint.ownLoad() != endpoint.told) {
    outbox_.noteLoadOf(endpoint.id);
  }
  lifecycle_.reportAndRearm(endpoint);
}

void Admission::handOutPermits(Endpoint& endpoint) {
  while (true) {
    const bool has_permit = endpoint.hasPermit();
    Call* queued = has_permit ? pairing_.nextToSend(endpoint, clock_.now) : nullptr;
    if (Call* parked = has_permit ? endpoint.lanes.nextToUnpark(clock_.now) : nullptr;
        parked != nullptr && (queued == nullptr || precedes(*parked, *queued))) {
      queued = parked;
    }
    if (endpoint.warmup.runNext(has_permit) ||
        (has_permit && endpoint.gate.jobs.grantPermit(queued))) {
      continue;
    }
    if (Call* released = endpoint.gate.holds.takeReleased(queued)) {
      admit(endpoint, *released);
    } else if (queued != nullptr) {
      // The cache and the sharers have changed while it queued, so the gate looks again.
      dequeue(endpoint, *queued);
      admit(endpoint, *queued, true);
    } else {
      return;
    }
  }
}

} // namespace warmgate::router
