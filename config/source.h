#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "config/base/units.h"
#include "config/report.h"

// From a file's bytes to text that the YAML parser can be trusted with.
namespace warmgate::config {

constexpr size_t kMaxSourceBytes = 32 * kMiB;

// A larger file is an error, so an endless one does no harm.
Result<std::string> readSource(const std::filesystem::path& file, size_t most = kMaxSourceBytes);

// Without a BOM. UTF-16 is an error.
Result<std::string_view> textOfFile(std::string_view bytes);
// Removes the first line, with its LF, CRLF or CR, from `text`.
std::string_view takeLine(std::string_view& text);
// Describes damage from copy and paste in a line of JSON, such as a curly quote, and its fix.
std::optional<std::string_view> pastingFlawIn(std::string_view line);

// Normalizes the BOM, line ends and trailing blanks, and keeps all line and column numbers. Reports
// what the parser would misread or explain badly (tabs, curly quotes, other encodings).
std::optional<std::string> cleanSource(std::string_view bytes, Report& report);

} // namespace warmgate::config
