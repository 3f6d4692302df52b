#include "journal/format/layout.h"

#include <array>
#include <charconv>
#include <map>
#include <string>

#include <fmt/core.h>

#include "journal/format/file.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNameDigits = 20;

// For each plain name, whether the file is there in that form.
using Forms = std::map<std::string, bool>;

Result<Forms> listOnce(const fs::path& dir) {
  Forms forms;
  std::error_code error;
  for (fs::directory_iterator entry(dir, error), end; !error && entry != end;
       entry.increment(error)) {
    // As in a shell's `*.jsonl`, hidden files are not part of the journal.
    const std::string name = plainPath(entry->path().filename());
    if (name.ends_with(".jsonl") && !name.starts_with('.')) {
      forms[name] |= !isCompressed(entry->path());
    }
  }
  if (error) {
    return fail(describeFailure("list", dir, error.value()));
  }
  return forms;
}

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

// One pass over a folder can miss a file that is created or renamed meanwhile. So the first pass
// only fixes the last name to list. Each file is renamed at most once, by compression, so one of
// the next two passes finds it.
Result<Paths> listFiles(const fs::path& dir) {
  std::array<Forms, 3> passes;
  for (Forms& pass : passes) {
    auto listed = listOnce(dir);
    if (!listed) {
      return fail(listed.error());
    }
    pass = std::move(*listed);
  }
  auto& [first, second, third] = passes;
  third.merge(second);
  Paths files;
  for (const auto& [name, is_plain] : third) {
    if (!first.empty() && name <= first.rbegin()->first) {
      files.push_back(is_plain ? dir / name : compressedPath(dir / name));
    }
  }
  return files;
}

} // namespace warmgate::journal
