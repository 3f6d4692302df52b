#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/result.h"
#include "journal/audit/show/session_sum.h"
#include "journal/format/layout.h"
#include "journal/reader/parsed_record.h"

namespace warmgate::journal {

constexpr size_t kMaxCallsFound = 10'000;

struct FoundCall {
  std::string dir;                   // Empty if only one was read.
  std::vector<ParsedRecord> records; // In the journal's order; never empty.
  std::string standing; // "is running at a", if its gateway has been asked and still has it.
};

// What the whole journal says of one `warm_id`.
struct FoundWarmer {
  int64_t waiters = 0;
  std::optional<ParsedRecord> began;
  std::optional<ParsedRecord> ended;
  std::optional<ParsedRecord> cost; // The record that has `sent`, whichever call's it is.
};

struct Findings {
  bool isEmpty() const { return calls.empty() && warm_id.empty(); }

  std::string warm_id;       // If that is what was asked for.
  std::set<std::string> led; // The `warm_id`s of those who waited for the call with that `rid`.
  std::vector<FoundCall> calls;
  SessionSum session; // If the id is a session's. It counts the calls that were left out too.
  std::map<std::string, FoundWarmer, std::less<>> warmers;     // By `warm_id`.
  std::map<std::string, std::string, std::less<>> client_rids; // By `warmer_rid`; empty if unknown.
  bool more_calls = false;                                     // Some were left out.
  uint64_t unreadable_lines = 0;
};

struct LookupOptions {
  bool use_filters = true;
  size_t max_calls = kMaxCallsFound;
};

// The calls that have `id` as one of their ids or waited behind it, and what they waited for.
Result<Findings> findCalls(const Paths& dirs, std::string_view id,
                           const LookupOptions& options = {});

// One line of JSON, which holds the records as they stand in the journal.
std::string toJson(const Findings& findings, std::string_view story = {});

} // namespace warmgate::journal
