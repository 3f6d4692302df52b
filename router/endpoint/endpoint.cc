#include "router/endpoint/endpoint.h"

namespace warmgate::router {

using journal::Code;
using journal::EndpointState;

Endpoint::Endpoint(EndpointId its_id, const Shared& shared)
    : id(its_id), cache(id, shared.index), load(shared.clock, rates),
      view{id, status, rates, cache, shared.clock, shared.index, shared.leases, shared.outbox},
      gate(view, shared.timers, shared.waits, shared.counters), tracker(view, gate),
      warmup(view, gate, load, shared.stored), renewals(view, shared.renewal_budget) {}

EndpointState Endpoint::state() const {
  if (status.isClosed()) {
    return EndpointState::Draining;
  }
  if (outliers.isEjected() || status.isDoubtful()) {
    return EndpointState::Down;
  }
  if (warmup.isWarming()) {
    return EndpointState::Warming;
  }
  return status.isUp() ? EndpointState::Up : status.report().state;
}

const ModelLane* Endpoint::laneOf(const Call& call) const {
  if (!status.settings().isThirdParty()) {
    return nullptr;
  }
  return lanes.find(call.modelAt(id), status.accountOf(*call.request));
}

void Endpoint::findLane(Call& call) {
  if (status.settings().isThirdParty() && !call.attempt.lane) {
    call.attempt.lane = lanes.findOrAdd(call.modelAt(id), status.accountOf(*call.request));
  }
}

bool Endpoint::isSuspectFor(const Call& call) const {
  const ModelLane* lane = laneOf(call);
  return isSuspect() || (lane != nullptr && lane->isSuspect());
}

void Endpoint::onFirstToken(LoadShare& share, bool is_readable) {
  // Other servers may compute prompts side by side, so their order says nothing of a wait.
  if (status.profile().is_paged) {
    load.allowForOvertaking(share);
  }
  load.onAnswered(share, is_readable);
}

bool Endpoint::isFitFor(const Call& call) const {
  const ModelLane* lane = laneOf(call);
  return isFit() && (lane == nullptr || !(lane->isSuspect() || lane->limiter.isPaused()));
}

bool Endpoint::isNarrowedFor(const Call& call) const {
  const ModelLane* lane = laneOf(call);
  return (lane != nullptr ? lane->limiter : limiter).isNarrowed();
}

bool Endpoint::laneHasPermit(const Call& call) const {
  const ModelLane* lane = laneOf(call);
  return lane == nullptr || lane->hasPermit();
}

Duration Endpoint::pauseLeft(const Call& call) const {
  const ModelLane* lane = laneOf(call);
  return (lane != nullptr ? lane->limiter : limiter).pauseLeft(view.clock.now);
}

size_t Endpoint::contextFor(const Call& call) const {
  const std::optional<size_t>& context = status.report().context_tokens;
  if (!context || !call.fingerprint) {
    return SIZE_MAX;
  }
  // A quarter more, since the count of tokens is a guess.
  const auto prompt = static_cast<size_t>(rates.tokensIn(call.size, &call.prompt()));
  const size_t needed = prompt + prompt / 4 + call.request->scan.max_output_tokens.value_or(0);
  return needed > *context ? *context : SIZE_MAX;
}

Code Endpoint::waitReason() const {
  if (status.isDraining() || !status.isUp()) {
    return !status.isDraining() && status.report().state == EndpointState::Loading
               ? Code::EngineLoading
               : Code::EngineUnavailable;
  }
  const size_t usual = status.settings().max_in_flight;
  if (kv.permits() < limiter.permits(usual)) {
    return Code::KvPool;
  }
  return limiter.permits(usual) < usual ? Code::UpstreamRateLimit : Code::EngineBusy;
}

Code Endpoint::refusalWhenFull() const {
  const Code reason = waitReason();
  return journal::info(reason).terminal ? reason : Code::EngineBusy;
}

size_t Endpoint::minShared(const Call& call) const {
  const size_t bytes =
      call.fingerprint ? rates.bytesOf(call.route().prewarm.min_prefix_tokens, &call.prompt()) : 0;
  // Warmth is known in whole blocks, so a smaller part could look cold for ever.
  return std::max(bytes, kBlockBytes);
}

EndpointLoad Endpoint::stats() const {
  const std::optional<size_t> capacity = cache.capacity();
  const std::optional<KvReport>& memory = status.report().kv;
  return {.name = status.settings().name,
          .state = state(),
          .engine = status.engine(),
          .role = status.role(),
          .running = running,
          .waiting = waiting(),
          .prewarms = gate.jobs.prewarmsInFlight(),
          .permits = lanes.fewestPermits(permits()),
          .cache_tokens =
              capacity ? std::optional<size_t>(rates.tokensIn(*capacity)) : std::nullopt,
          .kv_usage = memory ? std::optional(memory->usage) : std::nullopt,
          .hits = hits.hits(),
          .id = id,
          .has_automatic_role = status.hasAutomaticRole(),
          .peers_running = peers.sum().running,
          .peers_drained = peers.drained(),
          .is_drained = ownLoad().is_drained,
          .is_leaving = status.isLeaving()};
}

GatewayLoad Endpoint::ownLoad() const {
  using enum EndpointStatus::Closure;
  return {.running = running + gate.jobs.prewarmsInFlight(),
          .queued = queue.size(),
          .decoding = load.decoding(),
          .is_drained = !status.isLeaving() && handing_off == 0 &&
                        (status.isClosedBy(Operator) || status.isClosedBy(Terminating)),
          .is_switching = is_switching};
}

} // namespace warmgate::router
