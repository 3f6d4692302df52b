#pragma once

#include <filesystem>

#include "config/load.h"

namespace warmgate::cli {

// `warmgate check`: validates a config without touching the network. Returns the exit status.
int runCheck(const std::filesystem::path& file, bool json);

void printProblems(const config::Problems& problems);

} // namespace warmgate::cli
