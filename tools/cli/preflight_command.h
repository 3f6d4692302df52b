#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "gateway/runtime/config_snapshot.h"
#include "tools/preflight/preflight.h"

// What `preflight` shares with `trial sweep`.
namespace warmgate::cli {

// The error has a line for each problem.
Result<std::shared_ptr<const gateway::ConfigSnapshot>>
loadSnapshot(const std::filesystem::path& file);

// Whether the endpoints and the models that were asked for are in the config.
Result<void> checkNames(const gateway::ConfigSnapshot& snapshot, const preflight::Options& options);

void logProgress(std::string_view line);

} // namespace warmgate::cli
