#include "router/pool/endpoint_status.h"

#include <algorithm>

#include "config/base/text.h"
#include "router/pool/pool.h"

namespace warmgate::router {

void EndpointStatus::configure(const config::Endpoint& settings, Uses uses) {
  settings_ = settings;
  uses_ = uses;
  salt_ = saltOf(settings.name);
  is_retired_ = false;
  engine_ = has_engine_ ? engine_ : settings.engine;
}

bool EndpointStatus::setRole(config::Role role, std::string cause) {
  if (std::exchange(role_, role) == role) {
    return false;
  }
  has_had_role_ = true;
  role_cause_ = std::move(cause);
  journaled_.reset();
  return true;
}

EndpointStatus::Change EndpointStatus::observe(const HealthReport& report) {
  const HealthReport& last = report_;
  Change change{.of_state = !is_checked_ || report.state != last.state || report.restarted ||
                            report.may_serve != last.may_serve ||
                            (isUp() && report.engine != last.engine),
                .of_models = (report.models == nullptr) != (last.models == nullptr) ||
                             (report.models != last.models && *report.models != *last.models)};
  // The cache is kept across an outage unless the engine restarted: llama-server's slots and a
  // provider's cache both survive one. Where nothing shows a restart, one is assumed.
  const bool has_same_cache =
      has_engine_ && !report.restarted && report.engine == engine_ && profile().showsRestarts();
  is_checked_ = true;
  has_served_ = has_served_ && !change.of_state;
  report_ = report;
  change.has_new_cache = change.of_state && isUp() && !has_same_cache;
  has_restarted_ = change.has_new_cache ? has_engine_ : has_restarted_;
  if (report.restarted || (change.has_new_cache && has_restarted_)) {
    journaled_.reset();
  }
  return change;
}

std::optional<bool> EndpointStatus::lists(std::string_view model) const {
  if (!report_.models || profile().isHosted()) {
    return std::nullopt;
  }
  const ModelNames& names = *report_.models;
  if (names.contains(model)) {
    return true;
  }
  const size_t colon = model.find(':');
  switch (profile().naming) {
  case config::ModelNaming::Adapters:
    return colon != std::string_view::npos && (names.contains(model.substr(colon + 1)) ||
                                               names.contains(model.substr(model.rfind(':') + 1)));
  case config::ModelNaming::Tags: {
    const std::string tagged =
        config::lowerCase(model) + (colon == std::string_view::npos ? ":latest" : "");
    return std::ranges::count(names, tagged, config::lowerCase) > 0;
  }
  default:
    // Gemini lists each name after "models/", and takes it with or without.
    return !profile().is_self_hosted &&
           names.contains(config::takePrefix(model, "models/") ? std::string(model)
                                                               : "models/" + std::string(model));
  }
}

void EndpointStatus::adoptEngine() {
  has_engine_ = true;
  engine_ = report_.engine;
  manages_slots_ = shouldManageSlots();
}

std::optional<effect::ReportState> EndpointStatus::takeReport(EndpointId id,
                                                              journal::EndpointState state) {
  if ((!is_checked_ && !isClosed()) || std::exchange(journaled_, state) == state) {
    return std::nullopt;
  }
  return effect::ReportState{id,
                             state,
                             knowsEngine() ? std::optional(engine_) : std::nullopt,
                             has_had_role_ ? std::optional(role_) : std::nullopt,
                             std::exchange(has_restarted_, false),
                             std::exchange(role_cause_, {})};
}

} // namespace warmgate::router
