#include "journal/audit/show/tail.h"

#include <algorithm>
#include <array>
#include <deque>

#include <fmt/core.h>

#include "config/base/wall_time.h"
#include "config/config.h"
#include "journal/audit/show/id_search.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

// So that a busy journal does not keep the others waiting.
constexpr size_t kLinesInPoll = 10'000;

constexpr auto kSummarized = std::to_array<std::string_view>(
    {"action", "target",       "by",           "address",   "client_rid", "warm_id", "model",
     "key",    "endpoint",     "state",        "terminal",  "reason",     "status",  "gate",
     "warmer", "cause",        "ended",        "version",   "sync",       "digest",  "file",
     "count",  "rows_written", "rows_dropped", "waited_us", "took_us",    "ttft_us", "total_us"});

// Text that could pass for several fields is quoted.
std::string asWord(std::string_view text) {
  std::string word = printable(text);
  if (word.find_first_of(" \"=") == std::string::npos) {
    return word;
  }
  for (size_t at = 0; (at = word.find('"', at)) != std::string::npos; at += 2) {
    word.insert(at, "\\");
  }
  return '"' + word + '"';
}

bool hasRecord(const fs::path& file) {
  return firstRecordOf(file).value_or(std::nullopt).has_value();
}

} // namespace

bool RecordFilter::admits(const ParsedRecord& record) const {
  return (id.empty() || hasId(record, id)) && std::ranges::all_of(fields, [&](const auto& wanted) {
           const Field field = record[wanted.first];
           const auto matches = [&field](const std::string& glob) {
             return field && config::globMatches(glob, field.text());
           };
           return wanted.second.empty() || std::ranges::any_of(wanted.second, matches);
         });
}

std::string summarize(const ParsedRecord& record) {
  std::string line = fmt::format("{} {:16}", isoTime(record.timestamp()), asWord(record.kind()));
  for (std::string_view name : kSummarized) {
    const Field field = record[name];
    std::string value = field.integer() ? number(field) : asWord(field.text());
    if (name.ends_with("_us")) {
      name.remove_suffix(std::string_view("_us").size());
      value = duration(field);
      std::erase(value, ' ');
    }
    line += value.empty() ? "" : fmt::format(" {}={}", name, value);
  }
  return line;
}

Result<std::vector<ParsedRecord>> Tail::start(size_t count) {
  auto files = journalFiles(dir_);
  if (!files) {
    return fail(files.error());
  }
  // Skip a last file that has no record yet, because the writer removes one that it cannot start.
  if (files->size() > 1 && !hasRecord(files->back())) {
    files->pop_back();
  }
  std::vector<ParsedRecord> found; // The latest first.
  std::deque<std::string> lines;
  const Visit keep = [&](const ParsedRecord& record) {
    lines.emplace_back(record.line());
    if (lines.size() + found.size() > count) {
      lines.pop_front();
    }
  };
  const RecordVisitor keep_admitted = [&](const ParsedRecord& record) {
    if (filter_.admits(record)) {
      keep(record);
    }
    return true;
  };
  Result<uint64_t> done = startAt(files->back()).and_then([&] { return read(SIZE_MAX, keep); });
  while (done) {
    for (; !lines.empty(); lines.pop_back()) {
      std::ignore = found.emplace_back().parse(lines.back());
    }
    files->pop_back();
    if (files->empty() || found.size() == count) {
      std::ranges::reverse(found);
      return found;
    }
    const Paths earlier{files->back()};
    done = filter_.id.empty() ? readRecords(earlier, keep_admitted)
                              : searchIds(earlier, {filter_.id}, true, keep_admitted);
  }
  return fail(done.error());
}

Result<bool> Tail::poll(const Visit& visit) {
  const auto lines = read(kLinesInPoll, visit);
  if (!lines || *lines > 0) {
    return lines.map([](size_t) { return true; });
  }
  const auto next = nextFile();
  if (!next || !*next) {
    return next.map([](const auto&) { return false; });
  }
  // The file's last lines may have come since it was read.
  return read(SIZE_MAX, visit).and_then([&](size_t) { return startAt(**next); }).map([] {
    return true;
  });
}

Result<void> Tail::startAt(const fs::path& file) {
  return LineReader::open(file).map([&](LineReader&& reader) {
    reader_.emplace(std::move(reader));
    file_ = plainPath(file);
  });
}

Result<size_t> Tail::read(size_t most, const Visit& visit) {
  size_t count = 0;
  while (count < most) {
    const auto next = reader_->next();
    if (!next) {
      return fail(next.error());
    }
    if (*next == nullptr) {
      break;
    }
    const Line& line = **next;
    if (line.torn) {
      continue;
    }
    ++count;
    if (const auto parsed = line.parseInto(record_); !parsed) {
      warn_(fmt::format("skipped {}:{}: {}", printable(line.file), line.number, parsed.error()));
      next_seq_.reset();
      continue;
    }
    if (const int64_t due = next_seq_.value_or(record_.seq()); due != record_.seq()) {
      warn_(fmt::format("{} goes on at seq {} where {} was due", printable(dir_.native()),
                        record_.seq(), due));
    }
    next_seq_ = record_.seq() + 1;
    if (filter_.admits(record_)) {
      visit(record_);
    }
  }
  return count;
}

Result<std::optional<fs::path>> Tail::nextFile() const {
  return listFiles(dir_).map([this](const Paths& files) {
    const auto next = std::ranges::find_if(
        files, [this](const fs::path& file) { return plainPath(file) > file_ && hasRecord(file); });
    return next == files.end() ? std::nullopt : std::optional(*next);
  });
}

} // namespace warmgate::journal
