#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "config/base/json_writer.h"
#include "config/base/text.h"

// Formatting for people, and escaping of text that a client controls.
namespace warmgate::journal {

using config::isValidUtf8;
using config::utf8Length;

enum class Backslashes : uint8_t { Doubled, Kept };

// `text`, safe for a terminal or a log line. Controls and invalid bytes become `\x1b`, characters
// that hide or reorder their neighbours become `\u202e`.
std::string printable(std::string_view text, Backslashes backslashes = Backslashes::Doubled);

// JSON that means the same as `json`, with what `printable` would escape written as `\uXXXX`.
std::string printableJson(std::string_view json);
inline std::string printableLine(JsonWriter& json) {
  return printableJson(json.finish()) + '\n';
}

// "1 record", "2 records".
std::string counted(int64_t count, std::string_view noun);

} // namespace warmgate::journal
