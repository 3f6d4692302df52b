#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "gateway/setup.h"

// What `preflight` shares with `trial sweep`.
namespace warmgate::cli {

// The error has a line for each problem.
Result<std::shared_ptr<const gateway::Setup>> loadSetup(const std::filesystem::path& file);

void logProgress(std::string_view line);

} // namespace warmgate::cli
