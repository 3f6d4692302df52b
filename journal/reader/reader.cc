#include "journal/reader/reader.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "journal/format/text.h"

namespace warmgate::journal {

namespace fs = std::filesystem;

Result<Paths> journalFiles(const fs::path& dir) {
  auto files = listFiles(dir);
  const auto is_empty = [](const fs::path& file) {
    std::error_code error;
    return fs::is_empty(file, error);
  };
  if (files && std::ranges::all_of(*files, is_empty)) {
    return fail(fmt::format("{} holds no journal: it has no *.jsonl file with a line in it",
                            printable(dir.native())));
  }
  return files;
}

Result<void> checkDistinct(const Paths& dirs) {
  std::map<std::string, const fs::path*> holders;
  for (const fs::path& dir : dirs) {
    for (const fs::path& file : dirs.size() > 1 ? listFiles(dir).value_or(Paths()) : Paths()) {
      const auto first = firstRecordOf(file).value_or(std::nullopt);
      const fs::path* holder = first ? holders.emplace(first->run(), &dir).first->second : &dir;
      if (holder != &dir) {
        return fail(fmt::format("{} and {} both hold run {}; name each journal once",
                                printable(holder->native()), printable(dir.native()),
                                printable(first->run())));
      }
    }
  }
  return {};
}

Result<void> readLines(std::span<const fs::path> files, const LineVisitor& visit) {
  for (const fs::path& path : files) {
    auto reader = LineReader::open(path);
    if (!reader) {
      return fail(reader.error());
    }
    while (true) {
      const auto line = reader->next();
      if (!line) {
        return fail(line.error());
      }
      if (*line == nullptr) {
        break;
      }
      if (!visit(**line)) {
        return {};
      }
    }
  }
  return {};
}

Result<uint64_t> readRecords(std::span<const fs::path> files, const RecordVisitor& visit,
                             const LineVisitor& wanted) {
  ParsedRecord record;
  uint64_t unreadable = 0;
  const auto read = readLines(files, [&](const Line& line) {
    if (wanted && line.damage.empty() && !wanted(line)) {
      return true;
    }
    if (line.parseInto(record)) {
      return visit(record);
    }
    unreadable += line.torn ? 0 : 1;
    return true;
  });
  return read.map([&] { return unreadable; });
}

Result<Flaws> readInOrder(const Paths& files, const Paths& wanted, const RecordVisitor& visit) {
  Flaws flaws;
  std::optional<int64_t> last_seq;
  const auto follow = [&](int64_t seq) {
    flaws.seq_breaks += last_seq && seq - 1 != *last_seq ? 1 : 0;
    last_seq = seq;
  };
  auto next_wanted = wanted.begin();
  bool goes_on = true;
  for (auto file = files.begin(); file != files.end() && goes_on; ++file) {
    if (next_wanted == wanted.end() || *next_wanted != *file) {
      follow(firstSeqOf(*file).value_or(0));
      last_seq.reset();
      continue;
    }
    ++next_wanted;
    const auto unreadable = readRecords({file, 1}, [&](const ParsedRecord& record) {
      follow(record.seq());
      goes_on = visit(record);
      return goes_on;
    });
    if (!unreadable) {
      return fail(unreadable.error());
    }
    flaws.unreadable_lines += *unreadable;
  }
  return flaws;
}

Result<std::optional<ParsedRecord>> firstRecordOf(const fs::path& file) {
  std::optional<ParsedRecord> first;
  const auto read = readLines({&file, 1}, [&first](const Line& line) {
    if (line.torn || !line.parseInto(first.emplace())) {
      first.reset();
    }
    return false;
  });
  return read.map([&] { return std::move(first); });
}

} // namespace warmgate::journal
