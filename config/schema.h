#pragma once

#include <filesystem>

#include "config/config.h"
#include "config/load.h"
#include "config/setting.h"

namespace warmgate::config {

// Reads every key. The result is valid only if no problem was reported on the way.
Config readConfig(const Setting& top, const std::filesystem::path& folder,
                  const Environment& environment);

// For a config in `folder` that names none.
std::filesystem::path defaultJournalDir(const std::filesystem::path& folder,
                                        const Environment& environment);

} // namespace warmgate::config
