#include <memory>

#include <fmt/format.h>

#include "config/values.h"
#include "journal/audit/verify/verify.h"
#include "journal/format/wall_time.h"
#include "tools/cli/commands.h"
#include "tools/cli/exit_status.h"
#include "tools/cli/journal_command.h"

namespace warmgate::cli {
namespace {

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
  show.words("DIR_AND_ID", "", given->dirs, verbatim,
             "One or more folders, then a client_rid, rid, upstream_rid, trace_id or warm_id")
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

void addReportFlags(Command report, journal::ReportOptions& options) {
  const auto moment = [now_us = journal::wallMicros()](std::string_view text) {
    return journal::parseMoment(text, now_us);
  };
  report.value("--since", "TIME", options.period.since_us, moment,
               "From this moment, in UTC: 2026-03, 2026-03-01T12:00, or 30d ago as 30d");
  report.value("--until", "TIME", options.period.until_us, moment,
               "Up to this moment, which is not included");
  report.value("--by", "WHAT", options.by, choiceOf({"key", "model", "endpoint"}),
               "Also report on each key, model or endpoint");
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
  addReportFlags(addReader(journal, "report", "Sum up outcomes, waits, costs and savings",
                           " --since 30d --by key", given, reportOnJournals),
                 given->report);
  addExportFlags(addReader(journal, "export", "Write tables as SQLite or CSV",
                           " --format sqlite --out calls.db", given, exportJournals),
                 *given);
  addReader(journal, "index", "Rebuild the id filters that make show quick", "", given,
            indexJournals);
}

} // namespace warmgate::cli
