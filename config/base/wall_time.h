#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/base/result.h"

// Moments, as microseconds since the epoch.
namespace warmgate {

int64_t wallMicros();

// "2026-03-01T12:00:00.250Z"; empty before 1970 or after 9999.
std::string isoTime(int64_t epoch_us);

// Reads "2026-03", "2026-03-01" or "2026-03-01T12:00[:00[.25]]", in UTC unless it ends in an offset
// such as "+02:00".
Result<int64_t> parseDate(std::string_view text);
// The same, or a duration, such as "30d", for that long before `now_us`.
Result<int64_t> parseMoment(std::string_view text, int64_t now_us);

} // namespace warmgate
