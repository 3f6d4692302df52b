#pragma once

#include <string>
#include <string_view>

namespace warmgate::journal {

// A quoted CSV cell that neither a spreadsheet nor a terminal will act on.
std::string csvText(std::string_view text);

} // namespace warmgate::journal
