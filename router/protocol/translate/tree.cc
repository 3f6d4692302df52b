#include "router/protocol/translate/tree.h"

#include "config/base/text.h"

namespace warmgate::router::translation {
namespace {

constexpr size_t kMaxDepth = 128;
constexpr size_t kMaxValues = 250'000;
constexpr size_t kEscapeBytes = 6;

// Whether the text starts with the escape of a surrogate from this half of their range.
bool startsWithSurrogate(std::string_view text, unsigned first) {
  const auto unit = text.starts_with("\\u") && text.size() >= kEscapeBytes
                        ? config::parseNumber<unsigned>(text.substr(2, 4), 16)
                        : std::nullopt;
  return unit >= first && unit < first + 0x400;
}

std::string withoutLoneSurrogates(std::string json) {
  for (size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const std::string_view rest = std::string_view(json).substr(at);
    const bool is_high = startsWithSurrogate(rest, 0xD800);
    if (is_high && startsWithSurrogate(rest.substr(kEscapeBytes), 0xDC00)) {
      at += kEscapeBytes;
    } else if (is_high || startsWithSurrogate(rest, 0xDC00)) {
      json.replace(at, kEscapeBytes, "\\uFFFD");
    }
  }
  return json;
}

} // namespace

Result<void, JsonError> readTree(std::string_view json, Json& tree) {
  return readJson(json, tree, kMaxDepth, kMaxValues).or_else([&](const JsonError& error) {
    return error.kind == JsonError::Kind::TooLarge
               ? Result<void, JsonError>(fail(error))
               : readJson(withoutLoneSurrogates(std::string(json)), tree, kMaxDepth, kMaxValues);
  });
}

} // namespace warmgate::router::translation
