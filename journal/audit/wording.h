#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "journal/reader/parsed_record.h"

// Fields in words, safe for a terminal. What is unknown comes out empty, and `phrase` then drops
// the words around it, so that a sentence never passes off an absent field as zero.
namespace warmgate::journal {

// `pattern` with `value` in place of its `{}`, or nothing if `value` is empty.
std::string phrase(std::string_view pattern, std::string_view value);
// The same for a count, or nothing if it is zero.
std::string ifAny(std::string_view pattern, int64_t count);

std::string shown(Field text);
std::string number(Field integer);
std::string duration(Field microseconds);
// "2026-03-01" and "12:00:00.250", in UTC.
constexpr size_t kTimeOfDayColumns = 12;
std::string dateOf(std::optional<int64_t> epoch_us);
std::string timeOfDay(std::optional<int64_t> epoch_us);
// "$0.004100".
std::string dollars(std::optional<int64_t> micros);
// "the client went away (client_left)".
std::string explained(Field code);
// "1300 input tokens (1250 from cache), 16 output tokens, $0.004100 billed".
std::string spending(Field usage, Field billed_usd_micros);
std::string_view meaningOfVerdict(std::string_view verdict);

// `sentence` after `margin`, as lines under 100 columns. Later lines get a hanging indent.
std::string wrap(std::string_view sentence, std::string_view margin);

} // namespace warmgate::journal
