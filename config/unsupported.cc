#include "config/unsupported.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace warmgate::config {
namespace {

// Remove a row in the change that builds its feature.
constexpr auto kUnsupported = std::to_array<std::string_view>({"endpoints[].role"});

} // namespace

bool isUnsupportedKey(std::string_view path) {
  return std::ranges::find(kUnsupported, path) != kUnsupported.end();
}

std::string notSupportedYet(std::string_view what) {
  return fmt::format("this version does not support {} yet", what);
}

} // namespace warmgate::config
