#include "config/unsupported.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace warmgate::config {
namespace {

struct Unsupported {
  std::string_view path;
  std::string_view value; // Empty for the key itself.

  bool operator==(const Unsupported&) const = default;
};

// Remove a row in the change that builds its feature.
constexpr auto kUnsupported = std::to_array<Unsupported>({
    {"cluster"},
    {"journal.sync", "strict"},
    {"journal.rotate"},
    {"journal.compress"},
    {"journal.retain"},
    {"endpoints[].role"},
    {"endpoints[].discover"},
});

bool isListed(const Unsupported& row) {
  return std::ranges::find(kUnsupported, row) != kUnsupported.end();
}

} // namespace

bool isUnsupportedKey(std::string_view path) {
  return isListed({path});
}

bool isUnsupportedValue(std::string_view path, std::string_view lower_case_value) {
  return !lower_case_value.empty() && isListed({path, lower_case_value});
}

std::string notSupportedYet(std::string_view what) {
  return fmt::format("this version does not support {} yet", what);
}

} // namespace warmgate::config
