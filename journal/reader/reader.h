#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>

#include "config/base/result.h"
#include "journal/format/layout.h"
#include "journal/reader/line_reader.h"

// Readers take no lock, so they work beside a writer.
namespace warmgate::journal {

// Returns false to stop. What it is given is valid during the call only.
using LineVisitor = std::function<bool(const Line& line)>;
using RecordVisitor = std::function<bool(const ParsedRecord& record)>;

// As `listFiles`, but a folder that holds no journal is an error.
Result<Paths> journalFiles(const std::filesystem::path& dir);

// Fails if two of the folders hold the same run, whose records would then count twice.
Result<void> checkDistinct(const Paths& dirs);

// Visits every line of these files, in order.
Result<void> readLines(std::span<const std::filesystem::path> files, const LineVisitor& visit);

// Returns how many lines were unreadable: one damaged line should not hide the others. A line that
// `wanted` refuses is not parsed.
Result<uint64_t> readRecords(std::span<const std::filesystem::path> files,
                             const RecordVisitor& visit, const LineVisitor& wanted = {});

// Damage that was noticed while reading without verification.
struct Flaws {
  void add(const Flaws& more) {
    unreadable_lines += more.unreadable_lines;
    seq_breaks += more.seq_breaks;
  }

  uint64_t unreadable_lines = 0;
  uint64_t seq_breaks = 0; // Places where records are missing, repeated or moved.
};

// Reads the `wanted` files, which must be a subsequence of the journal's `files`.
Result<Flaws> readInOrder(const Paths& files, const Paths& wanted, const RecordVisitor& visit);

// Absent if the file's first line is not a whole record.
Result<std::optional<ParsedRecord>> firstRecordOf(const std::filesystem::path& file);

} // namespace warmgate::journal
