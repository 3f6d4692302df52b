#include "config/base/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "config/base/text.h"

namespace warmgate {
namespace {

constexpr auto kNeedsCare = [] {
  std::array<bool, 256> needs{};
  for (size_t byte = 0; byte < needs.size(); ++byte) {
    needs[byte] = byte < 0x20 || byte >= 0x80 || byte == '"' || byte == '\\';
  }
  return needs;
}();

// Escapes only what JSON demands, in the shortest way.
[[gnu::noinline]] void appendEscaped(TextBuffer& out, std::string_view text) {
  constexpr std::string_view kShortEscapes = "\"\\bfnrt";
  constexpr std::string_view kShortEscaped = "\"\\\b\f\n\r\t";
  out.append("\"");
  while (!text.empty()) {
    const size_t plain =
        std::ranges::find_if(text, [](uint8_t byte) { return kNeedsCare[byte]; }) - text.begin();
    out.append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) {
      break;
    }
    const size_t length = config::utf8Length(text);
    const auto byte = static_cast<uint8_t>(text.front());
    if (length == 0) {
      out.append("\xEF\xBF\xBD");
    } else if (length > 1) {
      out.append(text.substr(0, length));
    } else if (const size_t at = kShortEscaped.find(text.front()); at != text.npos) {
      out.append("\\", kShortEscapes.substr(at, 1));
    } else {
      out.append(fmt::format("\\u{:04x}", byte));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out.append("\"");
}

} // namespace

void appendJsonString(TextBuffer& out, std::string_view text) {
  if (std::ranges::none_of(text, [](uint8_t byte) { return kNeedsCare[byte]; })) {
    out.append("\"", text, "\"");
  } else {
    appendEscaped(out, text);
  }
}

std::string quoteJson(std::string_view text) {
  TextBuffer out;
  appendJsonString(out, text);
  return std::string(out.view());
}

void JsonWriter::number(Name name, std::optional<double> value) {
  if (value) {
    raw(name, std::isfinite(*value) ? fmt::to_string(*value) : "null");
  }
}

void JsonWriter::integerItem(int64_t value) {
  constexpr size_t kMostDigits = 20; // With a sign.
  const size_t before = json_.size();
  char* start = json_.extend(kMostDigits + 1);
  char* end = std::to_chars(start, start + kMostDigits, value).ptr;
  *end = ',';
  json_.truncate(before + (end + 1 - start));
}

} // namespace warmgate
