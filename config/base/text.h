#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Helpers for parsing text that people wrote, and for quoting it safely in messages.
namespace warmgate::config {

inline bool isDigit(char c) {
  return c >= '0' && c <= '9';
}
inline bool isLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
inline bool isControl(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == '\x7f';
}

// Removes `prefix` from the text, if it starts with that.
inline bool takePrefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Absent unless all of `text` is one number. `format` is passed on to std::from_chars.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text, auto... format) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, format...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string_view trim(std::string_view text);
std::string lowerCase(std::string_view text);
// Whether `text` has nothing but ASCII letters, digits and characters of `punctuation`.
bool isAlphanumericOr(std::string_view text, std::string_view punctuation);

// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
size_t utf8Length(std::string_view text);
bool isValidUtf8(std::string_view text);

// Safe for a terminal and valid UTF-8: controls and stray bytes become \xNN.
std::string printable(std::string_view text);
// printable(), cut short if it is long, in quotes.
std::string quote(std::string_view text);

// The choice that `word` is most likely a typo of, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> choices);

// "did you mean ...?" if a choice is close to `word`, and otherwise a list of the choices.
std::string suggest(std::string_view word, std::span<const std::string_view> choices);

std::string percentDecoded(std::string_view text);

// In lower case. `out` needs room for two digits for each byte.
void writeHex(std::span<const std::byte> bytes, char* out);
std::string hexOf(std::span<const std::byte> bytes);

} // namespace warmgate::config
