#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "config/base/json_writer.h"
#include "journal/audit/report/grouping.h"
#include "journal/audit/report/tally.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {

struct Report {
  Selection selection;
  Tally total;
  std::map<GroupName, Tally> groups;

  // Reasons why the sums may be incomplete or wrong.
  int64_t calls_without_ending = 0;
  int64_t endings_withheld = 0;
  int64_t records_dropped = 0;
  Flaws flaws;
  int64_t starts_at_us = 0; // If files of the period have been removed: where they now start.
};

// Adds up the journals as they stand; it does not verify them.
Result<Report> makeReport(const Paths& dirs, const Selection& selection);

// Lines for people, or one line of JSON.
std::string describe(const Report& report);
std::string toJson(const Report& report);
// One line for each group, with its tokens and its cost.
std::string toCsv(const Report& report);
void write(JsonWriter& json, const Tally& tally);

} // namespace warmgate::journal
