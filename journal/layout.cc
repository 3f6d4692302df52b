#include "journal/layout.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "journal/file.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNameDigits = 20;

} // namespace

fs::path fileName(int64_t seq) {
  return fmt::format("{:0{}}.jsonl", seq, kNameDigits);
}

std::optional<int64_t> firstSeqOf(const fs::path& file) {
  const std::string name = plainPath(file).filename();
  int64_t seq = -1;
  std::from_chars(name.data(), name.data() + name.size(), seq);
  return seq >= 0 && fileName(seq) == name ? std::optional(seq) : std::nullopt;
}

bool isCompressed(const fs::path& file) {
  return file.extension() == ".zst";
}

fs::path plainPath(const fs::path& file) {
  return isCompressed(file) ? fs::path(file).replace_extension() : file;
}

fs::path compressedPath(const fs::path& file) {
  return plainPath(file) += ".zst";
}

fs::path filterPath(const fs::path& file) {
  return plainPath(file).replace_extension(".ids");
}

fs::path tornPath(const fs::path& file) {
  return plainPath(file).replace_extension(".torn");
}

Result<Paths> listFiles(const fs::path& dir) {
  Paths files;
  std::error_code error;
  for (fs::directory_iterator entry(dir, error), end; !error && entry != end;
       entry.increment(error)) {
    // As in a shell's `*.jsonl`, hidden files are not part of the journal.
    const std::string name = plainPath(entry->path()).filename();
    if (name.ends_with(".jsonl") && !name.starts_with('.')) {
      files.push_back(entry->path());
    }
  }
  if (error) {
    return fail(describeFailure("list", dir, error.value()));
  }
  std::ranges::sort(files);
  const auto repeats = std::ranges::unique(files, {}, plainPath);
  files.erase(repeats.begin(), repeats.end());
  return files;
}

} // namespace warmgate::journal
