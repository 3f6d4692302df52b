#pragma once

#include "config/base/json_reader.h"

namespace warmgate::router::translation {

// Reads JSON into a tree whose size is bounded. Half a surrogate pair becomes U+FFFD: JavaScript
// clients make one when they cut text inside an emoji, and it then stays in their history.
Result<void, JsonError> readTree(std::string_view json, Json& tree);

} // namespace warmgate::router::translation
