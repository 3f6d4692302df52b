#include "journal/reader.h"

#include <string>

#include <fcntl.h>
#include <fmt/core.h>

#include "journal/file.h"
#include "journal/parsed_record.h"
#include "journal/text.h"

namespace warmgate::journal {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;

// Returns false if the visitor stopped.
Result<bool> readFile(const File& file, std::span<char> buffer, const LineVisitor& visit) {
  const std::string name = file.path().filename();
  std::string text;
  uint64_t number = 0;
  for (uint64_t offset = 0;;) {
    const auto block = file.readAt(offset, buffer);
    if (!block) {
      return fail(block.error());
    }
    offset += block->size();
    for (std::string_view rest = *block; !rest.empty();) {
      const size_t newline = rest.find('\n');
      text += rest.substr(0, newline).substr(0, kMaxLineBytes + 1 - text.size());
      if (newline == std::string_view::npos) {
        break;
      }
      if (!visit({name, ++number, text})) {
        return false;
      }
      text.clear();
      rest.remove_prefix(newline + 1);
    }
    if (block->size() < buffer.size()) {
      return text.empty() || visit({name, ++number, text, /*torn=*/true});
    }
  }
}

} // namespace

Result<void> readLines(const std::filesystem::path& dir, const LineVisitor& visit) {
  const auto paths = listFiles(dir);
  if (!paths) {
    return fail(paths.error());
  }
  bool found = false;
  const LineVisitor note_and_visit = [&](const Line& line) {
    found = true;
    return visit(line);
  };
  std::string buffer(kBlockBytes, '\0');
  for (const std::filesystem::path& path : *paths) {
    const auto go_on = File::open(path, O_RDONLY).and_then([&](const File& file) {
      return readFile(file, buffer, note_and_visit);
    });
    if (!go_on) {
      return fail(go_on.error());
    }
    if (!*go_on) {
      break;
    }
  }
  if (!found) {
    return fail(fmt::format("{} holds no journal: it has no *.jsonl file with a line in it",
                            printable(dir.native())));
  }
  return {};
}

} // namespace warmgate::journal
