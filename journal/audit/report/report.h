#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/base/json_writer.h"
#include "journal/audit/report/period.h"
#include "journal/audit/report/tally.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {

constexpr size_t kMaxGroups = 1000;

struct ReportOptions {
  Period period;  // Of a call's arrival, and of a pre-warm's start.
  std::string by; // "key", "model", "endpoint", or empty for no groups.
};

struct Report {
  ReportOptions options;
  Tally total;
  ByWord<Tally> groups; // Those that lack the field are under "".

  // Reasons why the sums may be incomplete or wrong.
  int64_t calls_without_ending = 0;
  int64_t endings_withheld = 0;
  int64_t records_dropped = 0;
  Flaws flaws;
  int64_t starts_at_us = 0; // If files of the period have been removed: where they now start.
};

// Adds up the journals as they stand; it does not verify them.
Result<Report> makeReport(const Paths& dirs, const ReportOptions& options);

// Lines for people, or one line of JSON.
std::string describe(const Report& report);
std::string toJson(const Report& report);
void write(JsonWriter& json, const Tally& tally);

} // namespace warmgate::journal
