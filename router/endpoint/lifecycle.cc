// An endpoint's own changes: reloads, probes, draining, ejection and rate limits.
#include "router/endpoint/endpoint.h"
#include "router/gate/strategies/hosted_strategy.h"
#include "router/gate/strategies/slots/slot_strategy.h"

namespace warmgate::router {

using config::EngineKind;
using journal::EndpointState;

void Endpoint::configure(const config::Endpoint& settings, Uses uses) {
  const bool has_new_role = settings_.role != settings.role;
  settings_ = settings;
  uses_ = uses;
  retired_ = false;
  salt_ = openHash(settings.name);
  gate_.setSalt(salt_);
  rates_.assumeFast(settings.isThirdParty() || config::isPagedEngine(engine_kind_));
  if (WarmingStrategy* engine = gate_.engine()) {
    engine->configure(settings);
  } else {
    engine_kind_ = settings.engine;
  }
  if (has_new_role) {
    setRole(settings.role);
  }
}

void Endpoint::retire() {
  retired_ = true;
  uses_.renew = false;
  dropErrands();
}

EndpointState Endpoint::state() const {
  if (draining_) {
    return EndpointState::Draining;
  }
  if (health_.isEjected()) {
    return EndpointState::Down;
  }
  return isWarming() ? EndpointState::Warming : seen_.state;
}

void Endpoint::reportState() {
  if (const EndpointState now = state();
      (probed_ || draining_) && std::exchange(reported_, now) != now) {
    context_.effects.push_back({.kind = Effect::Kind::StateChanged,
                                .endpoint = id_,
                                .state = now,
                                .engine = engine_kind_,
                                .role = has_had_role_ ? std::optional(role_) : std::nullopt,
                                .restarted = std::exchange(has_restarted_, false)});
  }
}

EndpointLoad Endpoint::load() const {
  const std::optional<size_t> capacity = cache_.capacity();
  return {.name = settings_.name,
          .state = state(),
          .engine = engine_kind_,
          .role = role_,
          .running = running_,
          .waiting = waiting(),
          .prewarms = gate_.prewarmsInFlight(),
          .permits = permits(),
          .cache_tokens =
              capacity ? std::optional<size_t>(rates_.tokensIn(*capacity)) : std::nullopt,
          .kv_usage = seen_.kv ? std::optional(seen_.kv->usage) : std::nullopt,
          .hits = hits_.hits(),
          .id = id_};
}

// A provider serves aliases that it does not list.
std::optional<bool> Endpoint::lists(std::string_view model) const {
  if (!seen_.models || config::isHosted(engine_kind_)) {
    return std::nullopt;
  }
  return seen_.models->contains(model);
}

void Endpoint::observe(const HealthReport& seen) {
  const bool changed = !probed_ || seen.state != seen_.state || seen.restarted ||
                       (isUp() && seen.engine != seen_.engine);
  const bool lists_others = (seen.models == nullptr) != (seen_.models == nullptr) ||
                            (seen.models != seen_.models && *seen.models != *seen_.models);
  // Calls that outlast an outage of the same llama-server still occupy their slots, and a
  // provider's cache outlasts a break in the way there.
  const bool same_cache = gate_.engine() != nullptr && !seen.restarted &&
                          seen.engine != EngineKind::Generic && seen.engine == engine_kind_;
  probed_ = true;
  seen_ = seen;
  context_.listings += changed || lists_others ? 1 : 0;
  kv_.observe(seen.kv, inFlight());
  if (changed) {
    health_ = {};
    reported_ = seen.restarted ? std::nullopt : reported_;
    if (!isUp() || same_cache) {
      gate_.releaseAll();
    } else {
      has_restarted_ = gate_.engine() != nullptr;
      reported_ = has_restarted_ ? std::nullopt : reported_;
      replaceEngine();
      cache_.clear(context_.now);
      in_cache_.clear();
      hits_.onRestart();
    }
    beginWarming();
  }
  if (seen.kv && seen.kv->tokens) {
    cache_.declare(rates_.bytesOf(*seen.kv->tokens));
  }
  if (changed || lists_others) {
    context_.displacing.push_back(id_);
  }
}

void Endpoint::setDraining(bool draining) {
  if (std::exchange(draining_, draining) != draining) {
    gate_.releaseAll();
    beginWarming();
    context_.displacing.push_back(id_);
  }
}

// No gateway can know what a slot holds if others fill it too.
bool Endpoint::wantsSlots() const {
  return seen_.engine == EngineKind::LlamaCpp && seen_.slots > 0 && uses_.gate && !uses_.is_shared;
}

void Endpoint::replaceEngine() {
  const EndpointView site{id_, context_, rates_, cache_, settings_, engine_kind_};
  engine_kind_ = seen_.engine;
  rates_.assumeFast(settings_.isThirdParty() || config::isPagedEngine(engine_kind_));
  manages_slots_ = wantsSlots();
  if (manages_slots_) {
    gate_.replaceEngine(std::make_unique<SlotStrategy>(site, seen_.slots, seen_.saves_slots));
  } else if (config::isHosted(engine_kind_)) {
    gate_.replaceEngine(std::make_unique<HostedStrategy>(site, settings_));
  } else {
    gate_.replaceEngine(std::make_unique<PrefixStrategy>(site, settings_, engine_kind_));
  }
}

void Endpoint::eject() {
  health_.eject(context_.now);
  dropErrands();
  gate_.releaseAll();
  context_.displacing.push_back(id_);
  context_.effects.push_back({.kind = Effect::Kind::Ejected, .endpoint = id_});
}

void Endpoint::readmit() {
  health_.readmit();
  context_.effects.push_back({.kind = Effect::Kind::Returned, .endpoint = id_});
}

void Endpoint::onRateLimited(uint64_t round, const Fault& fault) {
  const bool was_paused = throttle_.isPaused();
  throttle_.onRateLimited(context_.now, round, inFlight(), fault.retry_after);
  if (throttle_.isPaused() && (!was_paused || gate_.held() > 0)) {
    context_.displacing.push_back(id_);
  }
}

void Endpoint::onDeadline() {
  throttle_.advanceTo(context_.now);
  if (health_.returnsAt().value_or(MonoTime::max()) <= context_.now) {
    readmit();
  }
  if (warming_until_.value_or(MonoTime::max()) <= context_.now) {
    dropErrands();
  }
  if (nextPinCheck().value_or(MonoTime::max()) <= context_.now) {
    takeErrands(false);
  }
  // A renewal that waited could come after the lapse, and pay for the whole prefix.
  while (auto renewal = gate_.renewals().takeDue()) {
    if (hasPermit()) {
      gate_.run({journal::PrewarmCause::Renew, renewal->route, renewal->request,
                 renewal->entry.length, renewal->entry.mark, renewal->sender, renewal->worker});
    }
  }
}

void Endpoint::setDeadline(std::optional<MonoTime> at) {
  if (deadline_ == at) {
    return;
  }
  if (deadline_) {
    context_.deadlines.erase({*deadline_, Deadline::Of::Endpoint, 0, id_});
  }
  deadline_ = at;
  if (at) {
    context_.deadlines.insert({*at, Deadline::Of::Endpoint, 0, id_});
  }
}

} // namespace warmgate::router
