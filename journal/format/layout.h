#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "config/base/result.h"

// The names of the files in a journal's folder.
namespace warmgate::journal {

using Paths = std::vector<std::filesystem::path>;

// The name of the file whose first record carries `seq`.
std::filesystem::path fileName(int64_t seq);
// Absent if no writer would have given the file its name.
std::optional<int64_t> firstSeqOf(const std::filesystem::path& file);

bool isCompressed(const std::filesystem::path& file);
// Each takes the file's name in either form.
std::filesystem::path plainPath(const std::filesystem::path& file);
std::filesystem::path compressedPath(const std::filesystem::path& file);
std::filesystem::path filterPath(const std::filesystem::path& file);
std::filesystem::path tornPath(const std::filesystem::path& file);

// The file that the folder's writer keeps locked.
inline std::filesystem::path lockPath(const std::filesystem::path& dir) {
  return dir / "lock";
}

// The folder's files of records, in writing order. While a file is being compressed it has both
// forms, and the plain one is listed.
Result<Paths> listFiles(const std::filesystem::path& dir);

} // namespace warmgate::journal
