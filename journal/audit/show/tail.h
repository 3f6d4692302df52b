#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "journal/reader/reader.h"

namespace warmgate::journal {

struct RecordFilter {
  bool admits(const ParsedRecord& record) const;

  std::string id; // Of any kind.
  // A field, and globs of which it must match one. A record that lacks the field matches none.
  std::list<std::pair<std::string, std::vector<std::string>>> fields;
};

// One line for people, safe for a terminal.
std::string summarize(const ParsedRecord& record);

// Follows one journal as it is written, through rotation, compression and restarts.
class Tail {
public:
  using Visit = std::function<void(const ParsedRecord& record)>;
  using Warn = std::function<void(std::string_view message)>;

  Tail(std::filesystem::path dir, const RecordFilter& filter, Warn warn)
      : dir_(std::move(dir)), filter_(filter), warn_(std::move(warn)) {}

  // The last `count` records that the filter admits. Call it once, before `poll`.
  Result<std::vector<ParsedRecord>> start(size_t count);
  // In place of `start`: goes on from the first record of this file.
  Result<void> startAt(const std::filesystem::path& file);
  // Visits what has been written since. Returns true if there may be more already.
  Result<bool> poll(const Visit& visit);

private:
  // Returns the number of lines read, which is below `most` at the file's end.
  Result<size_t> read(size_t most, const Visit& visit);
  Result<std::optional<std::filesystem::path>> nextFile() const;

  const std::filesystem::path dir_;
  const RecordFilter& filter_;
  const Warn warn_;
  std::filesystem::path file_;
  std::optional<LineReader> reader_;
  ParsedRecord record_;
  std::optional<int64_t> next_seq_;
};

} // namespace warmgate::journal
