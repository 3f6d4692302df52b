#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include "config/base/wall_time.h"
#include "config/values.h"
#include "journal/audit/export/export.h"
#include "journal/audit/export/tables.h"
#include "journal/audit/misses/miss_report.h"
#include "journal/audit/report/report.h"
#include "journal/audit/show/lookup.h"
#include "journal/audit/show/story.h"
#include "journal/audit/show/tail.h"
#include "journal/audit/verify/verify.h"
#include "journal/format/text.h"
#include "journal/reader/id_filter.h"
#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

namespace fs = std::filesystem;
using journal::counted;
using journal::printable;

struct JournalOptions {
  journal::Paths paths() const { return {dirs.begin(), dirs.end()}; }

  std::vector<std::string> dirs;
  bool json = false;
  // show
  std::string id;
  bool scan = false;
  // verify
  std::vector<std::string> heads;
  // tail
  journal::RecordFilter filter;
  size_t lines = 10;
  bool follows = false; // The default, which may be asked for.
  bool stops = false;
  // report, misses
  journal::Selection report;
  bool csv = false;
  size_t top = 5;
  // export
  std::string format;
  std::string table;
  std::filesystem::path out;
  bool force = false;
};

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

constexpr std::string_view kEmptyPeriod = "--since must be earlier than --until";

int explainMisses(const JournalOptions& options) {
  if (options.report.period.isEmpty()) {
    return failWith(kEmptyPeriod, kExitUsage);
  }
  const auto report = journal::checkDistinct(options.paths()).and_then([&] {
    return journal::makeMissReport(options.paths(), options.report);
  });
  if (!report) {
    return failWith(report.error());
  }
  warnOf(report->flaws);
  JsonWriter json;
  write(json, *report, options.top);
  return print(options.json ? journal::printableLine(json) : describe(*report, options.top));
}

int reportOnJournals(const JournalOptions& options) {
  if (options.report.period.isEmpty()) {
    return failWith(kEmptyPeriod, kExitUsage);
  }
  if (options.csv && options.json) {
    return failWith("give either --csv or --json", kExitUsage);
  }
  const auto report = journal::checkDistinct(options.paths()).and_then([&] {
    return journal::makeReport(options.paths(), options.report);
  });
  if (!report) {
    return failWith(report.error());
  }
  warnOf(report->flaws);
  return print(options.json ? toJson(*report) : options.csv ? toCsv(*report) : describe(*report));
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

using SharedOptions = std::shared_ptr<JournalOptions>;

Command addReader(Command journal, const std::string& name, const std::string& help,
                  const std::string& example_flags, const SharedOptions& given,
                  int (*run)(const JournalOptions&)) {
  const Command command = journal.add(name, help, "journal " + name + " ./journal" + example_flags,
                                      [given, run] { return run(*given); });
  command.words("DIR", "", given->dirs, verbatim, "A journal's folder; name one for each gateway")
      .required();
  command.json(given->json);
  return command;
}

void addShow(Command journal, const SharedOptions& given) {
  const Command show =
      journal.add("show", "Tell what became of a call or a pre-warm",
                  "journal show ./journal my-request-id", [given] {
                    if (given->dirs.size() < 2) {
                      fmt::print(stderr, "give one or more folders, and then an id\n");
                      return kExitUsage;
                    }
                    given->id = given->dirs.back();
                    given->dirs.pop_back();
                    return showCalls(*given);
                  });
  show.words(
          "DIR_AND_ID", "", given->dirs, verbatim,
          "One or more folders, then a client_rid, rid, upstream_rid, trace_id, warm_id or session")
      .required();
  show.toggle("--scan", given->scan, "Read every file, whatever its id filter says");
  show.json(given->json);
}

void addTailFlags(Command tail, JournalOptions& options) {
  tail.value("-n,--lines", "N", options.lines, config::countFrom(0, 10'000),
             "Start with so many of the latest records [10]");
  tail.toggle("-f,--follow", options.follows,
              "Go on with new records until interrupted, which is the default")
      .excludes(tail.toggle("--no-follow", options.stops, "Stop after the latest records"));
  tail.value("--id", "ID", options.filter.id, config::parseText,
             "Only records with this id, of any kind");
  for (const std::string field :
       {"kind", "model", "key", "endpoint", "terminal", "reason", "gate"}) {
    auto& globs = options.filter.fields.emplace_back(field, std::vector<std::string>()).second;
    tail.values("--" + field, "GLOB", globs, verbatim,
                "Only records whose " + field + " matches; may be repeated");
  }
}

void addSelectionFlags(Command report, journal::Selection& options) {
  const auto moment = [now_us = wallMicros()](std::string_view text) {
    return parseMoment(text, now_us);
  };
  report.value("--since", "TIME", options.period.since_us, moment,
               "From this moment, in UTC: 2026-03, 2026-03-01T12:00, or 30d ago as 30d");
  report.value("--until", "TIME", options.period.until_us, moment,
               "Up to this moment, which is not included");
  const auto new_facet = [&options](std::string_view text) {
    return choiceOf({journal::kFacets.begin(), journal::kFacets.end()})(text).and_then(
        [&options](std::string facet) -> Result<std::string> {
          return std::ranges::count(options.by, facet) == 0 ? Result<std::string>(facet)
                                                            : fail("it is given twice");
        });
  };
  report.values("--by", "WHAT", options.by, new_facet,
                fmt::format("Also report on each of these; may be repeated: {}",
                            fmt::join(journal::kFacets, ", ")));
  for (const std::string facet : {"key", "model", "endpoint", "session", "subject", "variant"}) {
    report.values("--" + facet, "GLOB", options.only[facet], verbatim,
                  "Only calls whose " + facet + " matches; may be repeated");
  }
}

void addExportFlags(Command command, JournalOptions& options) {
  command
      .value("--format", "KIND", options.format, choiceOf({"sqlite", "csv"}),
             "sqlite, for a database of all tables, or csv, for one table")
      .required();
  command.value("--out", "FILE", options.out, config::parseText, "The file to write").required();
  const auto& tables = journal::kTableNames;
  command.value("--table", "NAME", options.table, choiceOf({tables.begin(), tables.end()}),
                fmt::format("The table for csv: {} [requests]", fmt::join(tables, ", ")));
  command.toggle("--force", options.force, "Replace FILE if it exists");
}

} // namespace

void addJournal(Command app) {
  const auto given = std::make_shared<JournalOptions>();
  const Command journal = app.addGroup("journal", "Read journals", "journal report ./journal");
  addShow(journal, given);
  addReader(journal, "verify", "Check that nothing is altered or missing", "", given,
            verifyJournals)
      .values("--head", "HASH", given->heads, journal::parseHead,
              "A head that you kept; one for each DIR, in order");
  addTailFlags(
      addReader(journal, "tail", "Follow the records", " --terminal failed", given, tailJournals),
      *given);
  const Command report = addReader(journal, "report", "Sum up outcomes, waits, costs and savings",
                                   " --since 30d --by key", given, reportOnJournals);
  addSelectionFlags(report, given->report);
  report.toggle("--csv", given->csv, "Print a line of tokens and cost for each group, as CSV");
  const Command misses =
      addReader(journal, "misses", "Say why prompts missed the cache, and what that cost",
                " --since 1d", given, explainMisses);
  addSelectionFlags(misses, given->report);
  misses.value("--top", "N", given->top, config::countFrom(1, 10'000),
               "List so many groups and edits, the dearest first [5]");
  addExportFlags(addReader(journal, "export", "Write tables as SQLite or CSV",
                           " --format sqlite --out calls.db", given, exportJournals),
                 *given);
  addReader(journal, "index", "Rebuild the id filters that make show quick", "", given,
            indexJournals);
}

} // namespace warmgate::cli
