#pragma once

#include <string_view>

namespace warmgate {

std::string_view version();
// The commit that this was built from, with "-dirty" if it had been edited; or "unknown".
std::string_view revision();

} // namespace warmgate
