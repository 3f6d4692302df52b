// An endpoint's own changes: reloads, probes, ejection and rate limits.
#include "router/endpoint.h"
#include "router/engines/hosted.h"
#include "router/engines/llama_cpp.h"

namespace warmgate::router {

using config::EngineKind;
using journal::EndpointState;

void Endpoint::configure(const config::Endpoint& settings, Uses uses) {
  settings_ = settings;
  uses_ = uses;
  rates_.assumeFast(settings.isPriced());
  if (Engine* engine = gate_.engine()) {
    engine->configure(settings);
  } else {
    engine_kind_ = settings.engine;
  }
}

void Endpoint::observe(const Observation& seen) {
  if (probed_ && seen.state == seen_.state && !seen.restarted) {
    return;
  }
  // Calls that outlast an outage of the same llama-server still occupy their slots, and a
  // provider's cache outlasts a break in the way there.
  const bool same_cache = gate_.engine() != nullptr && !seen.restarted &&
                          seen.engine != EngineKind::Generic && seen.engine == engine_kind_;
  probed_ = true;
  seen_ = seen;
  health_ = {};
  if (seen.state != EndpointState::Up || same_cache) {
    gate_.releaseAll();
  } else {
    replaceEngine();
  }
  context_.displacing.push_back(id_);
}

bool Endpoint::wantsSlots() const {
  return seen_.engine == EngineKind::LlamaCpp && seen_.slots > 0 && uses_.gate;
}

void Endpoint::replaceEngine() {
  const EngineSite site{id_, context_, rates_};
  engine_kind_ = seen_.engine;
  manages_slots_ = wantsSlots();
  if (manages_slots_) {
    gate_.replaceEngine(std::make_unique<LlamaCppEngine>(site, seen_.slots, seen_.saves_slots));
  } else if (config::isHosted(engine_kind_)) {
    gate_.replaceEngine(std::make_unique<HostedEngine>(site, settings_));
  } else {
    gate_.replaceEngine(std::make_unique<GenericEngine>(site, settings_));
  }
}

void Endpoint::eject() {
  health_.eject(context_.now);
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
  throttle_.onRateLimited(context_.now, round, running_ + gate_.prewarmsInFlight(),
                          fault.retry_after);
  if (throttle_.isPaused() && (!was_paused || gate_.held() > 0)) {
    context_.displacing.push_back(id_);
  }
}

void Endpoint::onDeadline() {
  throttle_.advanceTo(context_.now);
  if (health_.returnsAt().value_or(MonoTime::max()) <= context_.now) {
    readmit();
  }
  // A renewal that waited could come after the lapse, and pay for the whole prefix.
  while (auto renewal = gate_.renewals().takeDue()) {
    if (hasPermit()) {
      gate_.renew(std::move(*renewal));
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
