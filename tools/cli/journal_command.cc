#include "tools/cli/journal_command.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <system_error>
#include <thread>

#include <fmt/format.h>

#include "journal/audit/export/export.h"
#include "journal/audit/show/lookup.h"
#include "journal/audit/show/story.h"
#include "journal/audit/verify/verify.h"
#include "journal/format/text.h"
#include "journal/reader/id_filter.h"
#include "tools/cli/exit_status.h"

namespace warmgate::cli {
namespace {

namespace fs = std::filesystem;
using journal::counted;
using journal::printable;

constexpr std::chrono::milliseconds kPollInterval(100);

void complain(std::string_view message) {
  std::fputs(fmt::format("warmgate: {}\n", message).c_str(), stderr);
}

int failWith(std::string_view message, int status = kExitFailed) {
  complain(message);
  return status;
}

// A result that did not arrive whole must not look like success.
int print(const std::string& result) {
  if (std::fputs(result.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    return failWith("cannot write the result: " + std::generic_category().message(errno));
  }
  return kExitGood;
}

void warnOf(const journal::Flaws& flaws) {
  if (flaws.unreadable_lines > 0) {
    complain(fmt::format("skipped {}; `warmgate journal verify` locates the first",
                         counted(flaws.unreadable_lines, "unreadable line")));
  }
  if (flaws.seq_breaks > 0) {
    complain(fmt::format("records are missing, repeated or moved at {}; `warmgate journal verify` "
                         "locates the first",
                         counted(flaws.seq_breaks, "place")));
  }
}

Result<void> checkOut(const JournalOptions& options) {
  if (options.out == "-") {
    return fail("an export goes to a file, not to standard output; give --out a name");
  }
  const std::string out = printable(options.out.native());
  std::error_code error;
  const fs::path folder = fs::absolute(options.out, error).parent_path();
  for (const fs::path& dir : options.paths()) {
    if (fs::equivalent(folder, dir, error)) {
      return fail(out + " is in the journal's folder; name a file elsewhere");
    }
  }
  const fs::file_status there = fs::symlink_status(options.out, error);
  if (fs::exists(there) && !fs::is_regular_file(there)) {
    return fail(out + " is not an ordinary file; name a new one");
  }
  if (fs::exists(there) && !options.force) {
    return fail(out + " exists; name a new file, or add --force");
  }
  return {};
}

std::string tailLine(const JournalOptions& options, size_t dir,
                     const journal::ParsedRecord& record) {
  if (options.json) {
    return journal::printableJson(record.line()) + '\n';
  }
  const std::string origin = options.dirs.size() > 1 ? printable(options.dirs[dir]) + ": " : "";
  return origin + journal::summarize(record) + '\n';
}

// The latest records of all the journals, merged by time. Each journal keeps its own order.
Result<std::string> startTails(const JournalOptions& options, std::deque<journal::Tail>& tails) {
  std::vector<std::pair<int64_t, std::string>> lines;
  for (size_t dir = 0; dir < options.dirs.size(); ++dir) {
    const auto records =
        tails.emplace_back(options.dirs[dir], options.filter, complain).start(options.lines);
    if (!records) {
      return fail(records.error());
    }
    int64_t latest_us = 0;
    for (const journal::ParsedRecord& record : *records) {
      latest_us = std::max(latest_us, record.timestamp());
      lines.emplace_back(latest_us, tailLine(options, dir, record));
    }
  }
  std::ranges::stable_sort(lines, {}, [](const auto& line) { return line.first; });
  std::string text;
  for (const auto& line : std::span(lines).last(std::min(lines.size(), options.lines))) {
    text += line.second;
  }
  return text;
}

} // namespace

int showCalls(const JournalOptions& options) {
  const auto findings = journal::checkDistinct(options.paths()).and_then([&] {
    return journal::findCalls(options.paths(), options.id, {.use_filters = !options.scan});
  });
  if (!findings) {
    return failWith(findings.error());
  }
  warnOf({.unreadable_lines = findings->unreadable_lines});
  if (findings->more_calls) {
    complain(fmt::format("only the first {} calls with this id are shown", findings->calls.size()));
  }
  const int status = print(options.json ? toJson(*findings) : tellStories(*findings));
  if (findings->isEmpty()) {
    return failWith(fmt::format("no call or pre-warm in {} has the id \"{}\"",
                                printable(fmt::to_string(fmt::join(options.dirs, ", "))),
                                printable(options.id)));
  }
  return status;
}

int verifyJournals(const JournalOptions& options) {
  if (!options.heads.empty() && options.heads.size() != options.dirs.size()) {
    return failWith("give one --head for each folder, in the same order", kExitUsage);
  }
  int status = kExitGood;
  for (size_t i = 0; i < options.dirs.size(); ++i) {
    const auto found =
        journal::verify(options.dirs[i], options.heads.empty() ? "" : options.heads[i]);
    if (!found) {
      status = failWith(found.error());
      continue;
    }
    const std::string title = fmt::format("{}{}\n", i > 0 ? "\n" : "", printable(options.dirs[i]));
    const std::string text = (options.dirs.size() > 1 ? title : "") + describe(*found);
    if (print(options.json ? toJson(*found) : text) != kExitGood || found->fault) {
      status = kExitFailed;
    }
  }
  return status;
}

int tailJournals(const JournalOptions& options) {
  std::deque<journal::Tail> tails;
  const auto latest =
      journal::checkDistinct(options.paths()).and_then([&] { return startTails(options, tails); });
  int status = latest ? print(*latest) : failWith(latest.error());
  while (!options.stops && status == kExitGood) {
    bool busy = false;
    for (size_t dir = 0; dir < tails.size() && status == kExitGood; ++dir) {
      std::string text;
      const auto more = tails[dir].poll(
          [&](const journal::ParsedRecord& record) { text += tailLine(options, dir, record); });
      status = print(text);
      status = more ? status : failWith(more.error());
      busy = busy || more.value_or(false);
    }
    if (!busy) {
      std::this_thread::sleep_for(kPollInterval);
    }
  }
  return status;
}

int reportOnJournals(const JournalOptions& options) {
  const journal::Period& period = options.report.period;
  if (period.until_us && period.since_us >= period.until_us) {
    return failWith("--since must be earlier than --until", kExitUsage);
  }
  const auto report = journal::checkDistinct(options.paths()).and_then([&] {
    return journal::makeReport(options.paths(), options.report);
  });
  if (!report) {
    return failWith(report.error());
  }
  warnOf(report->flaws);
  return print(options.json ? toJson(*report) : describe(*report));
}

int exportJournals(const JournalOptions& options) {
  const bool is_csv = options.format == "csv";
  if (!is_csv && !options.table.empty()) {
    return failWith("--table is for --format csv; a database has all tables", kExitUsage);
  }
  if (const auto checked = checkOut(options); !checked) {
    return failWith(checked.error());
  }
  const auto& names = journal::kTableNames;
  const size_t table =
      options.table.empty() ? 0 : std::ranges::find(names, options.table) - names.begin();
  const auto exported = journal::checkDistinct(options.paths()).and_then([&] {
    return is_csv ? exportCsv(options.paths(), static_cast<journal::Table>(table), options.out)
                  : journal::exportSqlite(options.paths(), options.out);
  });
  if (!exported) {
    return failWith(exported.error());
  }
  warnOf(exported->flaws);
  JsonWriter json;
  std::vector<std::string> counts;
  for (size_t each = 0; each < names.size(); ++each) {
    if (!is_csv || each == table) {
      json.integer(names[each], exported->rows[each]);
      counts.push_back(fmt::format("{} in {}", counted(exported->rows[each], "row"), names[each]));
    }
  }
  return print(options.json ? journal::printableLine(json)
                            : fmt::format("{}: {}\n", printable(options.out.native()),
                                          fmt::join(counts, ", ")));
}

int indexJournals(const JournalOptions& options) {
  int64_t built = 0;
  for (const fs::path& dir : options.paths()) {
    const auto files = journal::journalFiles(dir);
    if (!files) {
      return failWith(files.error());
    }
    for (const fs::path& file : *files) {
      if (const auto indexed = journal::IdFilter::build(file); !indexed) {
        return failWith(indexed.error());
      }
      ++built;
    }
  }
  JsonWriter json;
  json.integer("files", built);
  return print(options.json ? journal::printableLine(json)
                            : fmt::format("indexed {}\n", counted(built, "file")));
}

} // namespace warmgate::cli
