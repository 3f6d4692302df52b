#pragma once

#include <filesystem>

#include "config/base/json.h"

namespace warmgate::trial {

// What the readers of traces and of sessions share.

Result<std::string> readDataFile(const std::filesystem::path& path);
// Spreadsheets and data frames write 12 as "12" or 12.0.
Json unquoted(const Json& value);
std::optional<uint64_t> wholeNumber(const Json& written);

} // namespace warmgate::trial
