#pragma once

#include "config/config.h"
#include "config/values.h"

// The headers that Warmgate adds to its requests.
namespace warmgate::config {

// In lower case. It refuses those that Warmgate sets itself.
Result<std::string> parseHeaderName(std::string_view text);
// Takes the name of a variable that holds NAME=VALUE pairs.
Parser<HeaderList, BadSecret> headersFrom(const Environment& environment);

} // namespace warmgate::config
