#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "journal/audit/export/tables.h"
#include "journal/reader/parsed_record.h"

// The columns of each table, and where their values come from. Rows borrow their text.
namespace warmgate::journal {

struct RunCounts {
  std::string id;
  std::string version;
  std::string sync;
  std::optional<int64_t> opened_ts_us;
  int64_t last_ts_us = 0;
  int64_t rows_written = 0; // Before `run_closed`.
  int64_t rows_dropped = 0;
  bool closed = false;
};

// From a `call_ended`, or the `call_began` of a call that has none.
Row requestRow(std::string_view dir, const ParsedRecord& call, bool ending_withheld);
// From a `prefix_held`; or from a `call_ended`, for the sum of its waits for another reason.
Row waitRow(const ParsedRecord& record, std::string_view reason, Field waited_us);
// Any of the three may be a record that holds nothing.
Row prewarmRow(std::string_view warm_id, const ParsedRecord& began, const ParsedRecord& ended,
               const ParsedRecord& cost);
Row eventRow(std::string_view dir, const ParsedRecord& record);
Row metaRow(std::string_view dir, const RunCounts& run);

} // namespace warmgate::journal
