#pragma once

#include <cstddef>
#include <string_view>

#include "config/config.h"

namespace warmgate::router {

// How a hosted provider caches for one model: its published rules, unless the config knows better.
struct ModelRules {
  bool at_breakpoints = false; // It caches nowhere else.
  bool reasons = false;        // It refuses a very small limit on its output.
  size_t min_tokens = 0;
  Duration lifetime{}; // Unless the request asks for longer.
};

// The endpoint that a request is written for.
struct Recipient {
  config::EngineKind engine = config::EngineKind::Generic;
  ModelRules rules;

  const config::EngineProfile& profile() const { return config::profileOf(engine); }
};

// Only hosted providers have cache rules. Any metered endpoint may serve a reasoning model.
ModelRules rulesFor(const config::Endpoint& endpoint, std::string_view model);

} // namespace warmgate::router
