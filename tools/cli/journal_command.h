#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "journal/audit/export/tables.h"
#include "journal/audit/report/report.h"
#include "journal/audit/show/tail.h"

namespace warmgate::cli {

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
  // report
  journal::ReportOptions report;
  // export
  std::string format;
  std::string table;
  std::filesystem::path out;
  bool force = false;
};

// The commands of `warmgate journal`. Each returns the exit status.
int showCalls(const JournalOptions& options);
int verifyJournals(const JournalOptions& options);
int tailJournals(const JournalOptions& options);
int reportOnJournals(const JournalOptions& options);
int exportJournals(const JournalOptions& options);
int indexJournals(const JournalOptions& options);

} // namespace warmgate::cli
