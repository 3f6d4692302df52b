#pragma once

#include <string>

#include "journal/audit/show/lookup.h"

namespace warmgate::journal {

// What became of each call, as a timeline in plain words: lines under 100 columns, safe for a
// terminal.
std::string tellStories(const Findings& findings);

} // namespace warmgate::journal
