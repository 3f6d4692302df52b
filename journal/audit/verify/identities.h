#pragma once

#include "config/base/result.h"
#include "journal/reader/parsed_record.h"

// What the times of one `call_ended` must say of each other.
namespace warmgate::journal {

// No duration is negative or outlasts the call, the phases add up, and TPOT follows from the rest.
Result<void> checkTimes(const ParsedRecord& ended);

// Whether its two wall times lie further apart, or closer, than its duration allows.
bool spansClockStep(const ParsedRecord& ended);

} // namespace warmgate::journal
