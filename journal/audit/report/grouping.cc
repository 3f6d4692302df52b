#include "journal/audit/report/grouping.h"

#include <algorithm>

#include "config/config.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

int64_t startOf(const ParsedRecord& record) {
  return record["arrival_ts_us"].integer().value_or(record.timestamp());
}

std::string facetOf(std::string_view facet, const ParsedRecord& record, const Sender* sender) {
  if (facet == "day") {
    return dateOf(startOf(record));
  }
  if (sender != nullptr && (facet == "session" || facet == "subject")) {
    return facet == "session" ? sender->session : sender->subject;
  }
  return std::string(record[facet == "model" && !record[facet] ? "upstream_model" : facet].text());
}

} // namespace

bool Selection::needsSenders() const {
  return std::ranges::any_of(std::array{"session", "subject"}, [this](const char* facet) {
    const auto globs = only.find(facet);
    return std::ranges::count(by, facet) > 0 || (globs != only.end() && !globs->second.empty());
  });
}

std::optional<GroupName> Selection::groupOf(const ParsedRecord& record,
                                            const Sender* sender) const {
  if (!period.contains(startOf(record))) {
    return std::nullopt;
  }
  for (const auto& [facet, globs] : only) {
    const std::string value = globs.empty() ? "" : facetOf(facet, record, sender);
    const auto matches = [&value](const std::string& glob) {
      return config::globMatches(glob, value);
    };
    if (!globs.empty() && std::ranges::none_of(globs, matches)) {
      return std::nullopt;
    }
  }
  GroupName name;
  for (const std::string& facet : by) {
    name.push_back(facetOf(facet, record, sender));
  }
  return name;
}

std::string describe(const GroupName& name, const Selection& selection) {
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    const std::string& facet = selection.by[i];
    text += i > 0 ? ", " : "";
    text += !name[i].empty() ? facet + ' ' + printable(name[i]) : (i > 0 ? "no " : "No ") + facet;
  }
  return text;
}

} // namespace warmgate::journal
