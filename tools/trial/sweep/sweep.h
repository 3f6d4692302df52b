#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/base/json.h"
#include "tools/trial/sweep/rate_search.h"
#include "tools/trial/trial.h"

namespace warmgate::trial {

struct SweepOptions {
  RatePlan rates;
  std::vector<std::filesystem::path> journals;
  std::optional<config::Url> prometheus;
  std::string network_route; // A free note.
};

// Gives a preflight's report, with its `passed`, `skipped`, `revision` and `config_digest`.
using Preflight = std::function<Json()>;

// Runs `trial` at several rates, and leaves acceptance.json, report.html and their evidence in
// `trial.out`, which must be an empty folder. Gives the content of acceptance.json.
Result<Json> sweep(Session& session, const Options& trial, const SweepOptions& options,
                   const Preflight& preflight, const Progress& progress);

std::string acceptanceText(const Json& acceptance);

} // namespace warmgate::trial
