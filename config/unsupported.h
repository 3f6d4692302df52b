#pragma once

#include <string>
#include <string_view>

// Keys that are reserved for features to come. They are refused by name, because a
// gateway that ignored `tls` or `keys` would run unprotected.
namespace warmgate::config {

// A path is spelled as in the manual: "routes[].prewarm.share".
bool isUnsupportedKey(std::string_view path);

std::string notSupportedYet(std::string_view what);

} // namespace warmgate::config
