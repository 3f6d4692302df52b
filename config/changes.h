#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace warmgate::config {

// The names of what differs, such as "limits" and "keys.search added". No value is among them.
std::vector<std::string> changesBetween(const Config& before, const Config& after);

} // namespace warmgate::config
