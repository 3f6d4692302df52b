#include "router/endpoint/endpoint.h"

namespace warmgate::router {

using journal::Code;
using journal::EndpointState;

Endpoint::Endpoint(EndpointId its_id, const Shared& shared)
    : id(its_id), cache(id, shared.index), load(shared.clock, rates),
      view{id, status, rates, cache, shared.clock, shared.index, shared.leases, shared.outbox},
      gate(view, shared.timers, shared.waits, shared.counters), tracker(view, gate),
      warmup(view, gate, load, shared.stored), renewals(shared.clock, shared.renewal_budget) {}

EndpointState Endpoint::state() const {
  if (status.isDraining()) {
    return EndpointState::Draining;
  }
  if (outliers.isEjected()) {
    return EndpointState::Down;
  }
  return warmup.isWarming() ? EndpointState::Warming : status.report().state;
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
          .permits = permits(),
          .cache_tokens =
              capacity ? std::optional<size_t>(rates.tokensIn(*capacity)) : std::nullopt,
          .kv_usage = memory ? std::optional(memory->usage) : std::nullopt,
          .hits = hits.hits(),
          .id = id};
}

} // namespace warmgate::router
