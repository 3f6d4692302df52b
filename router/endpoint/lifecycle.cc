#include "router/endpoint/lifecycle.h"

#include "router/gate/strategies/hosted_strategy.h"
#include "router/gate/strategies/slots/slot_strategy.h"

namespace warmgate::router {
namespace {

std::unique_ptr<WarmingStrategy> strategyFor(const EndpointView& view) {
  if (view.status.managesSlots()) {
    return std::make_unique<SlotStrategy>(view);
  }
  if (view.status.profile().isHosted()) {
    return std::make_unique<HostedStrategy>(view);
  }
  return std::make_unique<PrefixStrategy>(view);
}

} // namespace

void Lifecycle::configure(Endpoint& endpoint, const config::Endpoint& settings,
                          EndpointStatus::Uses uses) {
  const bool has_new_role = endpoint.status.settings().role != settings.role;
  endpoint.rates.assumeFast(settings.isThirdParty() || endpoint.status.profile().is_paged);
  endpoint.status.configure(settings, uses);
  if (has_new_role) {
    setRole(endpoint, settings.role);
  }
  setClosed(endpoint, Closure::Terminating, settings.presence == config::Presence::Terminating);
}

void Lifecycle::releaseHeld(Endpoint& endpoint) {
  endpoint.renewals.clear();
  endpoint.gate.jobs.abandonAll();
}

void Lifecycle::displace(Endpoint& endpoint) {
  releaseHeld(endpoint);
  endpoints_.displacing.push_back(endpoint.id);
}

void Lifecycle::replaceStrategy(Endpoint& endpoint) {
  EndpointStatus& status = endpoint.status;
  status.adoptEngine();
  endpoint.rates.assumeFast(status.settings().isThirdParty() || status.profile().is_paged);
  endpoint.renewals.clear();
  endpoint.gate.replaceStrategy(strategyFor(endpoint.view));
}

void Lifecycle::observe(Endpoint& endpoint, const HealthReport& report) {
  if (report.restarted || report.state != journal::EndpointState::Up) {
    endpoint.apis.forget(); // It may come back as another release.
  }
  const EndpointStatus::Change change = endpoint.status.observe(report);
  endpoint.kv.observe(report.kv, endpoint.inFlight());
  if (report.is_working) {
    endpoint.pace.onHeard(clock_.now);
  }
  if (change.has_new_cache) {
    replaceStrategy(endpoint);
    endpoint.tracker.onRestart();
    endpoint.hits.onRestart();
    endpoint.hand_offs = {};
  }
  if (change.of_state) {
    stopServing(endpoint); // Its cache may be gone.
    endpoint.outliers = {};
    if (endpoint.status.isUp()) {
      doubtRole(endpoint);
    }
    releaseHeld(endpoint);
    // Rewarming would wake it each time that it fell asleep.
    report.is_asleep ? endpoint.warmup.clear() : endpoint.warmup.begin();
  }
  const std::optional<size_t>& configured = endpoint.status.settings().cache.tokens;
  const std::optional<size_t> reported = report.kv ? report.kv->tokens : report.cache_tokens;
  if (const std::optional<size_t> tokens = configured ? configured : reported) {
    endpoint.cache.declare(endpoint.rates.bytesOf(*tokens));
  }
  if (change.of_state || change.of_models) {
    ++endpoints_.listings;
    endpoints_.displacing.push_back(endpoint.id);
  }
}

void Lifecycle::setRole(Endpoint& endpoint, config::Role role) {
  endpoints_.have_had_roles |= role != config::Role::Both;
  const bool was_automatic = endpoint.status.hasAutomaticRole();
  endpoint.status.setAutomatic(role == config::Role::Auto);
  if (role != config::Role::Auto) {
    endpoint.is_switching = false;
    setClosed(endpoint, Closure::RoleSwitch, false);
    moveToRole(endpoint, role, {});
  } else if (!was_automatic) {
    doubtRole(endpoint);
  }
}

void Lifecycle::moveToRole(Endpoint& endpoint, config::Role role, std::string cause) {
  if (endpoint.status.setRole(role, std::move(cause)) &&
      (endpoint.status.isChecked() || endpoint.calls() > 0)) {
    displace(endpoint);
    endpoint.warmup.begin();
  }
}

// It would refuse the legs of the other role.
void Lifecycle::doubtRole(Endpoint& endpoint) {
  if (endpoint.status.hasAutomaticRole() &&
      endpoint.status.profile().hand_off == config::HandOff::Bootstrap) {
    setClosed(endpoint, Closure::RoleSwitch, true);
  }
}

void Lifecycle::setClosed(Endpoint& endpoint, Closure closure, bool is_closed) {
  EndpointStatus& status = endpoint.status;
  const bool was_closed = status.isClosed();
  status.setClosed(closure, is_closed);
  if (status.isClosed() == was_closed) {
    return;
  }
  endpoint.moving_since.reset();
  const bool is_warm = is_closed &&
                       (closure == Closure::Operator || closure == Closure::Terminating) &&
                       beginMoves(endpoint);
  status.setLeaving(is_warm);
  displace(endpoint);
  is_warm ? endpoint.warmup.clear() : endpoint.warmup.begin();
}

bool Lifecycle::beginMoves(Endpoint& endpoint) {
  if (endpoint.moving_since || endpoint.status.isStopping() ||
      endpoint.status.uses().warm_drain == Duration::zero() ||
      endpoint.turns.kept_at < clock_.now - kTurnsKeptFor) {
    return false;
  }
  endpoint.moving_since = clock_.now;
  outbox_.add(effect::MoveTurns{endpoint.id});
  return true;
}

void Lifecycle::stopServing(Endpoint& endpoint) {
  if (endpoint.status.isLeaving()) {
    endpoint.status.setLeaving(false);
    displace(endpoint);
  }
}

std::optional<MonoTime> Lifecycle::leavesAt(const Endpoint& endpoint) {
  return endpoint.status.isLeaving() && endpoint.moving_since
             ? std::optional(*endpoint.moving_since + endpoint.status.uses().warm_drain)
             : std::nullopt;
}

void Lifecycle::eject(Endpoint& endpoint, ModelLane* lane, const OutlierDetector::Strike& last) {
  (lane != nullptr ? lane->outliers : endpoint.outliers).eject(clock_.now, last.fault);
  if (lane == nullptr) {
    endpoint.warmup.clear();
    releaseHeld(endpoint);
  }
  endpoints_.displacing.push_back(endpoint.id);
  outbox_.add(
      effect::ReportEjection{endpoint.id, true, last.cause, lane != nullptr ? lane->model : ""});
}

void Lifecycle::readmit(Endpoint& endpoint, ModelLane* lane) {
  (lane != nullptr ? lane->outliers : endpoint.outliers).readmit();
  outbox_.add(effect::ReportEjection{endpoint.id, false, "", lane != nullptr ? lane->model : ""});
}

void Lifecycle::onBackpressure(Endpoint& endpoint, const ModelLanes::Lane& lane, uint64_t round,
                               const UpstreamError& error, bool has_siblings) {
  constexpr Duration kRest = std::chrono::seconds(1);
  if (lane && !endpoint.lanes.watch(lane)) {
    return;
  }
  AimdLimiter& limiter = lane ? lane->limiter : endpoint.limiter;
  const size_t in_flight = lane ? std::max<size_t>(lane->running, 1) : endpoint.inFlight();
  const bool was_paused = limiter.isPaused();
  // One that refuses even a single request would still draw calls, since it is always idle.
  const bool needs_rest = has_siblings && limiter.isNarrowest() && in_flight == 1;
  limiter.onRateLimited(clock_.now, round, in_flight,
                        needs_rest ? error.retry_after.value_or(kRest) : error.retry_after);
  if (limiter.isPaused() && (!was_paused || endpoint.gate.holds.size() > 0)) {
    endpoints_.displacing.push_back(endpoint.id);
  }
}

void Lifecycle::onDeadline(Endpoint& endpoint) {
  endpoint.limiter.advanceTo(clock_.now);
  if (clock_.hasReached(leavesAt(endpoint))) {
    stopServing(endpoint);
  }
  if (clock_.hasReached(endpoint.outliers.returnsAt())) {
    readmit(endpoint, nullptr);
  }
  for (const ModelLanes::Lane& lane : endpoint.lanes.watched()) {
    lane->limiter.advanceTo(clock_.now);
    if (clock_.hasReached(lane->outliers.returnsAt())) {
      readmit(endpoint, lane.get());
    }
  }
  endpoint.warmup.onDeadline(endpoint.isFit());
  // A renewal that waited could come after the lapse, and pay for the whole prefix.
  while (auto renewal = endpoint.renewals.takeDue(endpoint.hasPermit())) {
    endpoint.gate.jobs.runInBackground(std::move(*renewal));
  }
}

void Lifecycle::applySettings(Endpoint& endpoint) {
  const EndpointStatus& status = endpoint.status;
  if (status.isUp() && status.managesSlots() != status.shouldManageSlots() &&
      endpoint.gate.warmers.empty()) {
    replaceStrategy(endpoint);
  }
  if (!status.uses().renew) {
    endpoint.renewals.clear();
  }
}

void Lifecycle::reportAndRearm(Endpoint& endpoint) {
  if (const auto report = endpoint.status.takeReport(endpoint.id, endpoint.state())) {
    outbox_.add(*report);
  }
  endpoint.lanes.forgetUntroubled();
  std::optional<MonoTime> next;
  for (const std::optional<MonoTime> due :
       {endpoint.limiter.nextChange(), endpoint.outliers.returnsAt(), endpoint.lanes.nextChange(),
        endpoint.renewals.nextDue(), leavesAt(endpoint),
        endpoint.warmup.nextDeadline(endpoint.isFit())}) {
    next = earlier(next, due);
  }
  if (!next) {
    endpoint.timer.reset();
  } else if (!endpoint.timer || endpoint.timer->at() != *next) {
    endpoint.timer.emplace(timers_, Deadline{*next, Deadline::Of::Endpoint, 0, endpoint.id});
  }
}

} // namespace warmgate::router
