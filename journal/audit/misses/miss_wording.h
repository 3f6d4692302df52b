#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "journal/format/miss.h"
#include "journal/reader/parsed_record.h"

namespace warmgate::journal {

// Absent unless this `miss` says where its prompt was edited.
std::optional<Edit> editIn(Field miss);
// Calls `visit(cause, tokens)` for each cause of a `miss`.
void forEachCause(Field miss, const std::function<void(std::string_view, int64_t)>& visit);

// "were pushed out of the cache", to follow a count of tokens.
std::string_view meaningOfMiss(std::string_view cause);
// "within the first 64 bytes of the system text (line 1)", to follow "differs".
std::string placeOf(const Edit& edit);
// One sentence.
std::string_view adviceOn(const Edit& edit);
// The sentences about one call's `miss`.
std::string describeMiss(Field miss);

} // namespace warmgate::journal
