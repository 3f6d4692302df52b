#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "config/result.h"

namespace warmgate::journal {

struct Line {
  std::string_view file; // Its name, without the folder.
  uint64_t number = 0;   // From 1, in each file.
  // Without the newline. An overlong line is cut, to a length that `ParsedRecord` still refuses.
  std::string_view text;
  bool torn = false; // The file ended before the newline.
};

// Returns false to stop. The line is valid during the call only.
using LineVisitor = std::function<bool(const Line& line)>;

// Visits every line of a journal in writing order, in bounded memory. It takes no lock, so it can
// read beside a writer. Fails if a file cannot be read, or the folder holds no line at all.
Result<void> readLines(const std::filesystem::path& dir, const LineVisitor& visit);

} // namespace warmgate::journal
