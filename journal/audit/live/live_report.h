#pragma once

#include <deque>
#include <string>

#include "journal/audit/misses/miss_report.h"
#include "journal/audit/report/report_builder.h"
#include "journal/audit/show/tail.h"

namespace warmgate::journal {

// A report that follows a journal as it is written. It starts among the last files, so a long
// journal costs no more than a short one.
class LiveReport {
public:
  explicit LiveReport(const std::filesystem::path& dir);

  // Reads on, but only for a moment, and gives the totals so far as one line of JSON.
  Result<std::string> update();

private:
  // The latest call of each of the last few groups, the latest first.
  class Examples {
  public:
    void add(const ParsedRecord& call, std::string_view group);
    void write(JsonWriter& json, std::string_view name, std::string_view group_name) const;

  private:
    struct Example {
      std::string client_rid;
      std::string rid;
      std::string group;
    };

    std::deque<Example> calls_;
  };

  Result<void> start();
  void add(const ParsedRecord& record);
  std::string describe(bool is_behind) const;

  const std::filesystem::path dir_;
  const RecordFilter all_;
  Tail tail_;
  bool started_ = false;
  Report report_;
  ReportBuilder builder_{report_};
  MissReport misses_{{.by = {"key"}}};
  Period read_;
  Examples held_;   // By warmer.
  Examples not_ok_; // By reason.
};

} // namespace warmgate::journal
