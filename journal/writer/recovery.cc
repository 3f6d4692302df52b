#include "journal/writer/recovery.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "journal/format/drop_note.h"
#include "journal/format/text.h"
#include "journal/reader/reader.h"
#include "journal/writer/unfinished.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBlockBytes = 64 * kKiB;
// No writer has more than this unsynced, so zeros further back are damage of another kind.
constexpr uint64_t kMaxTornBytes = 128 * kMiB;
constexpr size_t kSectorBytes = 512;
constexpr size_t kLeastUnwrittenBytes = 64;

struct FileEnd {
  std::optional<uint64_t> torn_from;
  std::optional<std::string> last_line; // Before the torn part.
};

bool closesRun(std::string_view line) {
  ParsedRecord record;
  return record.parse(line) && record.kind() == "run_closed";
}

// A few stray zeros are corruption, not a torn write, so they stay for `verify` to find.
bool hasUnwrittenPart(const Line& line) {
  for (size_t start = line.text.find('\0'); start != std::string_view::npos;) {
    const size_t end = std::min(line.text.find_first_not_of('\0', start), line.text.size());
    if (end - start >= kLeastUnwrittenBytes || (line.offset + end) % kSectorBytes == 0) {
      return true;
    }
    start = line.text.find('\0', end);
  }
  return false;
}

// A power cut can leave zeros for unsynced blocks, and later blocks whole. The tear starts there.
Result<FileEnd> findEnd(const fs::path& path, uint64_t size) {
  FileEnd end;
  std::optional<FileEnd> at_zeros;
  std::string damage;
  const auto read = readLines({&path, 1}, [&](const Line& line) {
    damage = line.damage;
    if (!at_zeros && size - line.offset <= kMaxTornBytes && hasUnwrittenPart(line)) {
      at_zeros = FileEnd{line.offset, end.last_line};
    }
    if (line.torn) {
      end.torn_from = line.offset;
    } else {
      end.last_line = line.text;
    }
    return damage.empty();
  });
  if (!read || !damage.empty()) {
    return fail(read ? damage : read.error());
  }
  return at_zeros && !closesRun(end.last_line.value_or("")) ? *at_zeros : end;
}

Result<void> copyTail(const File& from, uint64_t offset, const File& to) {
  std::string buffer(kBlockBytes, '\0');
  for (Result<uint64_t> end = to.size(); end;) {
    const auto block = from.readAt(offset, buffer);
    if (!block) {
      return fail(block.error());
    }
    if (block->empty()) {
      return to.sync();
    }
    if (auto written = to.writeAllAt(*end, *block); !written) {
      return written;
    }
    offset += block->size();
    *end += block->size();
  }
  return fail("cannot examine " + printable(to.path().native()));
}

Result<void> setAside(const File& file, uint64_t offset) {
  if (isCompressed(file.path())) {
    return fail("its last line is torn; decompress it first");
  }
  return File::open(tornPath(file.path()), O_WRONLY | O_CREAT)
      .and_then([&](const File& to) { return copyTail(file, offset, to); })
      .and_then([&] { return File::open(file.path().parent_path(), O_RDONLY); })
      .and_then(&File::sync)
      .and_then([&] { return File::open(file.path(), O_WRONLY); })
      .and_then([&](const File& from) {
        return from.truncate(offset).and_then([&] { return from.sync(); });
      });
}

// Leaves the file with whole, synced lines, and returns the last. One that has none is removed.
Result<std::optional<std::string>, OpenFailure> mend(const fs::path& path, uint64_t& torn_bytes,
                                                     const Warn& warn) {
  const auto file = File::open(path, O_RDONLY);
  // Sync what a killed run left, or a power cut could keep our lines and lose the earlier ones.
  const auto size = file.and_then(&File::sync).and_then([&] { return file->size(); });
  auto end = size.and_then([&](uint64_t bytes) { return findEnd(path, bytes); });
  if (!end) {
    return fail(OpenFailure{end.error(), file && !size});
  }
  if (const auto from = end->torn_from) {
    if (const auto moved = setAside(*file, *from); !moved) {
      return fail(
          OpenFailure{moved.error(), !isCompressed(path) && access(path.c_str(), W_OK) == 0});
    }
    torn_bytes += *size - *from;
    warn(fmt::format("the journal ended in a torn line; its {} bytes were set aside in {}",
                     *size - *from, printable(tornPath(path).native())));
  }
  if (const auto removed = end->last_line ? Result<void>() : removeFile(path); !removed) {
    return fail(OpenFailure{removed.error(), true});
  }
  return std::move(end->last_line);
}

Result<Unfinished> findUnfinished(const Paths& files) {
  const auto head = firstRecordOf(files.back());
  if (!head) {
    return fail(head.error());
  }
  const Field noted = *head ? (**head)["open_since_seq"] : Field();
  const int64_t since = noted.integer().value_or(firstSeqOf(files.back()).value_or(0));
  size_t first = files.size() - 1;
  while (first > 0 && firstSeqOf(files[first]) > since) {
    --first;
  }
  Unfinished unfinished;
  const auto read = readRecords(std::span(files).subspan(first), [&](const ParsedRecord& record) {
    if (record.seq() >= since) {
      unfinished.observe(record);
    }
    return true;
  });
  return read.map([&](uint64_t) { return std::move(unfinished); });
}

Result<void> closeUnfinished(const Paths& files, Inheritance& inheritance, const Warn& warn) {
  return findUnfinished(files).map([&](const Unfinished& unfinished) {
    inheritance.open = unfinished.open();
    inheritance.drafts += unfinished.endings();
    warn(fmt::format("the last run did not close the journal; calls and pre-warms that it cut off, "
                     "and that now end as crash: {}",
                     inheritance.open.count));
  });
}

Result<void> continueFrom(std::string_view line, const Paths& files, HashChain& chain,
                          Inheritance& inheritance, const Warn& warn) {
  ParsedRecord last;
  if (const auto parsed = last.parse(line); !parsed) {
    return fail("its last line is no record: " + parsed.error());
  }
  inheritance.link = chain.after(last.seq(), line);
  if (firstSeqOf(files.back()) > last.seq()) {
    return fail("it is named for a later seq than it holds, so the next file would sort before it");
  }
  auto ledger = Ledger::recover(files);
  if (!ledger) {
    return fail(ledger.error());
  }
  inheritance.ledger = std::move(*ledger);
  const fs::path dir = files.back().parent_path();
  inheritance.last_run = last.run();
  inheritance.noted_drops = DropNote::read(dir, last.run(), inheritance.link.seq);
  if (inheritance.noted_drops > 0) {
    inheritance.drafts = encode(RecordsDropped{inheritance.noted_drops, last.run()});
  }
  return last.kind() == "run_closed" ? Result<void>() : closeUnfinished(files, inheritance, warn);
}

} // namespace

Result<Inheritance, OpenFailure> recover(const fs::path& dir, HashChain& chain, const Warn& warn) {
  auto files = listFiles(dir);
  if (!files) {
    return fail(OpenFailure{files.error()});
  }
  Inheritance inheritance;
  for (; !files->empty(); files->pop_back()) {
    const std::string name = printable(files->back().native());
    if (!firstSeqOf(files->back())) {
      return fail(
          OpenFailure{name + " is not a file of the journal, but would be read as one; move it"});
    }
    const auto line = mend(files->back(), inheritance.torn_bytes, warn);
    if (line && !*line) {
      continue;
    }
    if (!line && line.error().is_disks_fault) {
      return fail(line.error());
    }
    const auto continued = line ? continueFrom(**line, *files, chain, inheritance, warn)
                                : Result<void>(fail(line.error().cause));
    if (!continued) {
      return fail(OpenFailure{
          fmt::format("cannot continue the journal from {}: {}; mend that, or use another folder",
                      name, continued.error())});
    }
    break;
  }
  return inheritance;
}

Result<std::string> draftCrashEndings(const fs::path& dir, const std::vector<std::string>& runs) {
  return listFiles(dir)
      .and_then([](const Paths& files) {
        return files.empty() ? fail("the journal has no file") : findUnfinished(files);
      })
      .map([&runs](Unfinished unfinished) {
        unfinished.keepOnly(runs);
        return unfinished.endings();
      });
}

} // namespace warmgate::journal
