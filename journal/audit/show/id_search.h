#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "journal/reader/reader.h"

namespace warmgate::journal {

using Ids = std::set<std::string, std::less<>>;

// Visits every record that has one of `ids` in an id field, and perhaps others. It skips the files
// whose filters rule them out, and parses only lines that mention one. Returns how many of those
// were unreadable.
Result<uint64_t> searchIds(const Paths& files, const Ids& ids, bool use_filters,
                           const RecordVisitor& visit);

// Whether any of the record's id fields is `id`.
bool hasId(const ParsedRecord& record, std::string_view id);

} // namespace warmgate::journal
