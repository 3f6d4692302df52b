#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "journal/audit/report/period.h"
#include "journal/reader/parsed_record.h"

namespace warmgate::journal {

// What calls and pre-warms can be chosen and grouped by.
inline constexpr auto kFacets = std::to_array<std::string_view>(
    {"key", "model", "endpoint", "day", "session", "subject", "variant"});

constexpr std::string_view kOther = "(other)";
constexpr size_t kMaxGroups = 10'000;

// The part of a call that its pre-warm's record lacks.
struct Sender {
  std::string session;
  std::string subject;
};

// A value for each facet that is grouped by, or "" where a record has none.
using GroupName = std::vector<std::string>;

// Which work a command counts, and how it groups that.
struct Selection {
  bool needsSenders() const;
  // Absent if the record is of work that is not chosen.
  std::optional<GroupName> groupOf(const ParsedRecord& record,
                                   const Sender* sender = nullptr) const;

  Period period; // Of a call's arrival, and of a pre-warm's start.
  std::vector<std::string> by;
  std::map<std::string, std::vector<std::string>> only; // By facet, globs of which one must match.
};

// Once there are `most` groups, new ones are counted under `kOther`. Their key stays, since clients
// cannot make one up, and a team's bill must be whole.
template <typename T>
T& groupIn(std::map<GroupName, T>& groups, const Selection& selection, GroupName name,
           size_t most = kMaxGroups) {
  for (size_t i = 0; groups.size() >= most && !groups.contains(name) && i < name.size(); ++i) {
    name[i] = selection.by[i] == "key" || selection.by[i] == "day" ? name[i] : kOther;
  }
  return groups[std::move(name)];
}

// "key search, day 2026-03-01".
std::string describe(const GroupName& name, const Selection& selection);

} // namespace warmgate::journal
