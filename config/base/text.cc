#include "config/base/text.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <vector>

#include <fmt/core.h>
#include <simdjson.h>

namespace warmgate::config {
namespace {

constexpr size_t kMaxQuotedBytes = 80;
constexpr size_t kMaxListedChoices = 32;

// Damerau-Levenshtein distance (optimal string alignment): swapping neighbours is one edit.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// C0, DEL and C1, which terminals act on.
bool isControlCharacter(std::string_view character) {
  return isControl(character[0]) ||
         (character[0] == '\xc2' && static_cast<unsigned char>(character[1]) < 0xa0);
}

} // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') {
      c = static_cast<char>(c - 'A' + 'a');
    }
  }
  return lower;
}

bool isAlphanumericOr(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [punctuation](char c) {
    return isLetter(c) || isDigit(c) || punctuation.find(c) != std::string_view::npos;
  });
}

size_t utf8Length(std::string_view text) {
  if (text.empty()) {
    return 0;
  }
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) {
    return 1;
  }
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) {
    return 0;
  }
  char32_t point = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) {
      return 0;
    }
    point = (point << 6) | (c & 0x3f);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  return overlong || surrogate || point > 0x10ffff ? 0 : length;
}

bool isValidUtf8(std::string_view text) {
  return simdjson::validate_utf8(text);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = utf8Length(text);
    if (length == 0 || isControlCharacter(text.substr(0, length))) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
      text.remove_prefix(1);
    } else {
      shown += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return shown;
}

std::string quote(std::string_view text) {
  return fmt::format("\"{}{}\"", printable(text.substr(0, kMaxQuotedBytes)),
                     text.size() > kMaxQuotedBytes ? "..." : "");
}

std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> choices) {
  const std::string typed = lowerCase(word.substr(0, kMaxQuotedBytes));
  const size_t tolerance = std::max<size_t>(1, typed.size() / 3);
  std::optional<std::string_view> best;
  size_t best_distance = tolerance + 1;
  for (const std::string_view choice : choices) {
    const std::string valid = lowerCase(choice.substr(0, kMaxQuotedBytes));
    size_t distance = editDistance(typed, valid);
    if (typed.size() >= 3 && valid.starts_with(typed)) {
      distance = std::min(distance, tolerance); // Cut short: "api_key" for "api_key_env".
    }
    if (tolerance > 2 && typed.starts_with(valid + '_')) {
      distance = std::min(distance, tolerance); // Drawn out: "chat_completions" for "chat".
    }
    if (distance < best_distance) {
      best = choice;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view word, std::span<const std::string_view> choices) {
  if (const auto close = nearest(word, choices)) {
    return fmt::format("did you mean {}?", quote(*close));
  }
  std::string list = choices.size() == 1 ? "expected " : "expected one of ";
  for (size_t i = 0; i < std::min(choices.size(), kMaxListedChoices); ++i) {
    list += (i == 0 ? "" : ", ") + printable(choices[i]);
  }
  return choices.size() > kMaxListedChoices ? list + ", ..." : list;
}

std::string percentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool escaped = text[i] == '%' && i + 2 < text.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += escaped ? static_cast<char>(byte) : text[i];
    i += escaped ? 2 : 0;
  }
  return decoded;
}

void writeHex(std::span<const std::byte> bytes, char* out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const std::byte byte : bytes) {
    *out++ = kDigits[std::to_integer<size_t>(byte) / 16];
    *out++ = kDigits[std::to_integer<size_t>(byte) % 16];
  }
}

std::string hexOf(std::span<const std::byte> bytes) {
  std::string hex(2 * bytes.size(), '0');
  writeHex(bytes, hex.data());
  return hex;
}

} // namespace warmgate::config
