#pragma once

#include <filesystem>

namespace warmgate::cli {

// `warmgate check`: validates a config without touching the network. Returns the exit status.
int runCheck(const std::filesystem::path& file, bool json);

} // namespace warmgate::cli
