#include "journal/audit/report/report.h"

#include "journal/audit/report/report_builder.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

Result<void> addJournal(const Paths& files, Report& report) {
  const Period& period = report.options.period;
  const auto first = firstRecordOf(files.front()).value_or(std::nullopt);
  if (first && first->seq() > 0 && period.since_us < first->timestamp()) {
    report.starts_at_us = std::max(report.starts_at_us, first->timestamp());
  }
  ReportBuilder builder(report);
  const auto flaws = readInOrder(files, filesOf(period, files), [&](const ParsedRecord& record) {
    builder.add(record);
    return true;
  });
  return flaws.map([&](const Flaws& found) {
    builder.finish();
    report.flaws.add(found);
  });
}

} // namespace

Result<Report> makeReport(const Paths& dirs, const ReportOptions& options) {
  Report report{options};
  for (const std::filesystem::path& dir : dirs) {
    const auto added =
        journalFiles(dir).and_then([&](const Paths& files) { return addJournal(files, report); });
    if (!added) {
      return fail(added.error());
    }
  }
  return report;
}

} // namespace warmgate::journal
