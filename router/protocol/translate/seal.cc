#include "router/protocol/translate/seal.h"

#include <array>

#include "config/base/text.h"

namespace warmgate::router::translation {
namespace {

// In the order of the kinds. Clients store these in their histories, so none may change.
constexpr auto kTags = std::to_array<std::string_view>(
    {"none:", "reasoning:", "signature:", "redacted:", "encrypted:"});

} // namespace

Seal Seal::unwrap(std::string_view text, Kind otherwise) {
  if (!config::takePrefix(text, kMark)) {
    return {text.empty() ? Kind::None : otherwise, std::string(text)};
  }
  for (size_t i = 0; i < kTags.size(); ++i) {
    if (config::takePrefix(text, kTags[i])) {
      return {static_cast<Kind>(i), std::string(text)};
    }
  }
  return {};
}

std::string Seal::wrapped() const {
  return std::string(kMark).append(kTags[static_cast<size_t>(kind)]).append(value);
}

} // namespace warmgate::router::translation
