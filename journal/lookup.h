#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/result.h"
#include "journal/parsed_record.h"

namespace warmgate::journal {

constexpr size_t kMaxCallsFound = 10'000;

struct FoundCall {
  std::vector<ParsedRecord> records; // In the journal's order; never empty.
};

// What the whole journal says of one `warm_id`.
struct FoundWarmer {
  int64_t waiters = 0;
  std::optional<ParsedRecord> began;
  std::optional<ParsedRecord> ended;
  std::optional<ParsedRecord> cost; // The record that has `sent`, whichever call's it is.
};

struct Findings {
  std::vector<FoundCall> calls;
  std::map<std::string, FoundWarmer, std::less<>> warmers;     // By `warm_id`.
  std::map<std::string, std::string, std::less<>> client_rids; // By `warmer_rid`; empty if unknown.
  bool more_calls = false;                                     // Than were kept.
  uint64_t unreadable_lines = 0;
};

// The first `max_calls` calls whose `client_rid` or `rid` is `id`, and what they waited for.
Result<Findings> findCalls(const std::filesystem::path& dir, std::string_view id,
                           size_t max_calls = kMaxCallsFound);

// One line of JSON, which holds the records as they stand in the journal.
std::string toJson(const Findings& findings);

} // namespace warmgate::journal
