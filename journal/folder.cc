#include "journal/folder.h"

#include <algorithm>
#include <string>

#include <fcntl.h>
#include <fmt/core.h>

#include "journal/parsed_record.h"
#include "journal/text.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBlockBytes = 64 * kKiB;
constexpr size_t kNameDigits = 20;

std::string fileName(int64_t first_seq) {
  return fmt::format("{:0{}}.jsonl", first_seq, kNameDigits);
}

bool hasOurName(const fs::path& path) {
  const std::string stem = path.stem();
  return stem.size() == kNameDigits && stem.find_first_not_of("0123456789") == std::string::npos;
}

Result<void> createPrivately(const fs::path& dir) {
  std::error_code error;
  const bool created = fs::create_directories(dir, error);
  if (error) {
    return fail(fmt::format("cannot create the journal folder {}: {}", printable(dir.native()),
                            error.message()));
  }
  // A folder with something in it may serve others too, so its mode is not ours to change. A
  // mounted volume may refuse the change; the files are private either way.
  if (fs::is_empty(dir, error)) {
    fs::permissions(dir, fs::perms::owner_all, error);
  }
  return created ? File::open(dir / "..", O_RDONLY).and_then(&File::sync) : Result<void>();
}

// The offset that follows the last newline before `end`, or 0.
Result<uint64_t> lineStart(const File& file, uint64_t end) {
  std::string buffer(kBlockBytes, '\0');
  while (end > 0) {
    const size_t length = std::min<uint64_t>(end, buffer.size());
    end -= length;
    const auto block = file.readAt(end, {buffer.data(), length});
    if (!block) {
      return fail(block.error());
    }
    if (const size_t newline = block->rfind('\n'); newline != std::string_view::npos) {
      return end + newline + 1;
    }
  }
  return 0;
}

Result<void> copyTail(const File& from, uint64_t offset, const File& to) {
  std::string buffer(kBlockBytes, '\0');
  while (true) {
    const auto block = from.readAt(offset, buffer);
    if (!block) {
      return fail(block.error());
    }
    if (block->empty()) {
      return to.sync();
    }
    if (const File::Written written = to.write(*block); !written.error.empty()) {
      return fail(written.error);
    }
    offset += block->size();
  }
}

// The link after the last line of a file that ends in a newline.
Result<Link> linkAfter(const File& file, uint64_t size, Linker& linker) {
  const auto start = lineStart(file, size - 1);
  if (!start) {
    return fail(start.error());
  }
  std::string buffer(std::min<uint64_t>(size - 1 - *start, kMaxLineBytes + 1), '\0');
  const auto line = file.readAt(*start, buffer);
  if (!line) {
    return fail(line.error());
  }
  ParsedRecord record;
  if (const auto parsed = record.parse(*line); !parsed) {
    return fail(fmt::format("cannot continue the journal from the last line of {}: {}; restore "
                            "the file, or use another folder",
                            printable(file.path().native()), parsed.error()));
  }
  return linker.after(record.seq(), *line);
}

} // namespace

Result<Folder> Folder::lock(const fs::path& dir) {
  auto folder = createPrivately(dir).and_then([&] { return File::open(dir, O_RDONLY); });
  if (!folder) {
    return fail(folder.error());
  }
  auto lock = File::open(dir / "lock", O_RDWR | O_CREAT);
  if (!lock) {
    return fail(lock.error());
  }
  const auto locked = lock->tryLock();
  if (!locked) {
    return fail(locked.error());
  }
  if (!*locked) {
    return fail(fmt::format("the journal folder {} is locked: another process is writing it, and "
                            "each gateway needs a folder of its own",
                            printable(dir.native())));
  }
  return Folder(std::move(*folder), std::move(*lock));
}

Result<Link> Folder::recover(Linker& linker, const Warn& warn) const {
  const auto paths = listFiles(dir_.path());
  if (!paths) {
    return fail(paths.error());
  }
  for (auto path = paths->rbegin(); path != paths->rend(); ++path) {
    if (!hasOurName(*path)) {
      return fail(fmt::format("{} is not a file of the journal, but would be read as one; move it",
                              printable(path->native())));
    }
    const auto file = File::open(*path, O_RDONLY);
    if (!file) {
      return fail(file.error());
    }
    // A killed run may have left lines unsynced, and ours must not outlast the ones they follow.
    const auto size = file->sync().and_then([&] { return setTornTailAside(*file, warn); });
    if (!size) {
      return fail(size.error());
    }
    if (*size == 0) {
      continue;
    }
    auto link = linkAfter(*file, *size, linker);
    if (link && fileName(link->seq) <= path->filename()) {
      return fail(fmt::format("cannot continue the journal: {} is named for a later seq than it "
                              "holds, so the next file would sort before it",
                              printable(path->native())));
    }
    return link;
  }
  return Link();
}

Result<uint64_t> Folder::setTornTailAside(const File& file, const Warn& warn) const {
  auto size = file.size();
  if (!size) {
    return size;
  }
  auto whole = lineStart(file, *size);
  if (!whole || *whole == *size) {
    return whole;
  }
  const fs::path aside = fs::path(file.path()).replace_extension(".torn");
  const auto moved = File::open(aside, O_WRONLY | O_CREAT | O_APPEND)
                         .and_then([&](const File& to) { return copyTail(file, *whole, to); })
                         .and_then([&] { return dir_.sync(); })
                         .and_then([&] { return File::open(file.path(), O_WRONLY); })
                         .and_then([&](const File& from) {
                           return from.truncate(*whole).and_then([&] { return from.sync(); });
                         });
  if (!moved) {
    return fail(moved.error());
  }
  warn(fmt::format("the journal ended in a torn line; its {} bytes were set aside in {}",
                   *size - *whole, printable(aside.native())));
  return whole;
}

Result<File> Folder::createFile(int64_t seq) const {
  // A file of this name exists if a run died before its first record, and then it is empty.
  auto file = File::open(dir_.path() / fileName(seq), O_WRONLY | O_CREAT | O_APPEND);
  if (!file) {
    return file;
  }
  if (const auto synced = dir_.sync(); !synced) {
    return fail(synced.error());
  }
  return file;
}

} // namespace warmgate::journal
