#pragma once

#include <string>

#include "journal/lookup.h"

namespace warmgate::journal {

// What became of each call, in plain words: lines under 100 columns, safe for a terminal.
std::string tellStories(const Findings& findings);

} // namespace warmgate::journal
