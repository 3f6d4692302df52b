#include "journal/format/text.h"

#include <cstdint>

#include <fmt/core.h>

namespace warmgate::journal {
namespace {

uint32_t decode(std::string_view character) {
  const auto lead = static_cast<uint8_t>(character.front());
  uint32_t point = character.size() == 1 ? lead : lead & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) {
    point = point << 6 | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  return point;
}

bool isUnsafe(uint32_t point) {
  const bool control = point < 0x20 || (point >= 0x7F && point <= 0x9F);
  const bool direction_or_line = point == 0x061C || point == 0x200E || point == 0x200F ||
                                 (point >= 0x2028 && point <= 0x202E) ||
                                 (point >= 0x2066 && point <= 0x2069);
  const bool invisible = point == 0x200B || point == 0xFEFF;
  return control || direction_or_line || invisible;
}

} // namespace

std::string printable(std::string_view text, Backslashes backslashes) {
  std::string out;
  while (!text.empty()) {
    const size_t length = utf8Length(text);
    const std::string_view character = text.substr(0, length == 0 ? 1 : length);
    text.remove_prefix(character.size());
    const uint32_t point = decode(character);
    if (length == 0 || (length == 1 && isUnsafe(point))) {
      out += fmt::format("\\x{:02x}", point);
    } else if (isUnsafe(point)) {
      out += fmt::format("\\u{:04x}", point);
    } else {
      out += point == '\\' && backslashes == Backslashes::Doubled ? "\\\\" : character;
    }
  }
  return out;
}

std::string printableJson(std::string_view json) {
  std::string out;
  while (!json.empty()) {
    const size_t length = utf8Length(json);
    const std::string_view character = json.substr(0, length == 0 ? 1 : length);
    json.remove_prefix(character.size());
    const uint32_t point = decode(character);
    if (length == 0) {
      out += "\\ufffd";
    } else if (point < 0x20) {
      out += ' '; // In valid JSON, a bare control is white space between tokens.
    } else if (isUnsafe(point)) {
      out += fmt::format("\\u{:04x}", point);
    } else {
      out += character;
    }
  }
  return out;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace warmgate::journal
