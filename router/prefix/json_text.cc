#include "router/prefix/json_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>

#include <rapidjson/encodings.h>

namespace warmgate::router {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kUnicodeEscapeLength = 6;
constexpr std::string_view kShortEscapes = "\"\\bfnrt";
constexpr std::string_view kShortEscaped = "\"\\\b\f\n\r\t";

// A backslash that is not followed by one of the everyday escapes.
bool unusualAt(const char* at) {
  const char next = at[1];
  return at[0] == '\\' && next != 'n' && next != '"' && next != '\\' && next != 't' && next != 'r';
}

using Bytes16 [[gnu::vector_size(16)]] = char;
using Bytes32 [[gnu::vector_size(32)]] = char;

constexpr size_t kStrideBytes = 128;

// The same for a stride's worth of places at once.
template <typename Bytes>
[[gnu::always_inline]] inline bool anyUnusualFrom(const char* at) {
  Bytes unusual{};
  for (size_t offset = 0; offset < kStrideBytes; offset += sizeof(Bytes)) {
    Bytes first;
    Bytes next;
    std::memcpy(&first, at + offset, sizeof first);
    std::memcpy(&next, at + offset + 1, sizeof next);
    unusual |= (first == '\\') &
               ~((next == 'n') | (next == '"') | (next == '\\') | (next == 't') | (next == 'r'));
  }
  std::array<uint64_t, sizeof(Bytes) / sizeof(uint64_t)> words{};
  std::memcpy(words.data(), &unusual, sizeof unusual);
  return std::reduce(words.begin(), words.end(), uint64_t{0}, std::bit_or()) != 0;
}

// Returns the start of the first stride that has one, or of what is left after the last whole
// stride.
template <typename Bytes>
[[gnu::always_inline]] inline size_t skipUsual(std::string_view text, size_t at) {
  while (at + kStrideBytes < text.size() && !anyUnusualFrom<Bytes>(text.data() + at)) {
    at += kStrideBytes;
  }
  return at;
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] size_t skipUsualAvx2(std::string_view text, size_t from) {
  return skipUsual<Bytes32>(text, from);
}
#endif

size_t skipUsualStrides(std::string_view text, size_t from) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    return skipUsualAvx2(text, from);
  }
#endif
  return skipUsual<Bytes16>(text, from);
}

// A backslash begins an escape unless it is the second of a pair.
bool beginsEscape(std::string_view text, size_t at) {
  size_t before = 0;
  while (before < at && text[at - before - 1] == '\\') {
    ++before;
  }
  return text[at] == '\\' && before % 2 == 0;
}

size_t escapeLength(std::string_view text, size_t at) {
  return text[at + 1] == 'u' ? kUnicodeEscapeLength : 2;
}

std::optional<unsigned> unicodeEscapeAt(std::string_view text, size_t at) {
  if (text.size() - at < kUnicodeEscapeLength || text[at] != '\\' || text[at + 1] != 'u') {
    return std::nullopt;
  }
  unsigned unit = 0;
  const char* end = text.data() + at + kUnicodeEscapeLength;
  if (std::from_chars(text.data() + at + 2, end, unit, 16).ptr != end) {
    return std::nullopt;
  }
  return unit;
}

bool isHighSurrogate(unsigned unit) {
  return (unit & ~0x3FFU) == 0xD800;
}

bool isLowSurrogate(unsigned unit) {
  return (unit & ~0x3FFU) == 0xDC00;
}

// The stream that RapidJSON's encoder writes to.
struct StringSink {
  using Ch = char;
  std::string& text;
  void Put(char c) { text.push_back(c); } // NOLINT(readability-identifier-naming)
};

void appendUtf8(std::string& out, unsigned code_point) {
  StringSink sink{out};
  rapidjson::UTF8<>::Encode(sink, code_point);
}

void appendCanonical(std::string& out, unsigned code_point) {
  const size_t short_escape =
      code_point < 0x80 ? kShortEscaped.find(static_cast<char>(code_point)) : kNone;
  if (short_escape != kNone) {
    out += {'\\', kShortEscapes[short_escape]};
  } else if (code_point < 0x20 || isHighSurrogate(code_point) || isLowSurrogate(code_point)) {
    out += "\\u";
    for (const int shift : {12, 8, 4, 0}) {
      out += "0123456789abcdef"[(code_point >> shift) & 0xFU];
    }
  } else {
    appendUtf8(out, code_point);
  }
}

// Appends the canonical form of the escape at `at`, and returns its length; 0 if it is broken.
size_t rewriteEscape(std::string_view text, size_t at, std::string& out) {
  if (text[at + 1] == '/') {
    out += '/';
    return 2;
  }
  const std::optional<unsigned> unit = unicodeEscapeAt(text, at);
  if (!unit) {
    return 0;
  }
  if (isHighSurrogate(*unit)) {
    const std::optional<unsigned> low = unicodeEscapeAt(text, at + kUnicodeEscapeLength);
    if (low && isLowSurrogate(*low)) {
      appendCanonical(out, 0x10000 + ((*unit & 0x3FFU) << 10U) + (*low & 0x3FFU));
      return 2 * kUnicodeEscapeLength;
    }
  }
  appendCanonical(out, *unit);
  return kUnicodeEscapeLength;
}

} // namespace

std::string_view LazyText::canonical() const {
  std::call_once(once_, [this] { std::ignore = canonicalText(escaped_, store_); });
  return store_.empty() ? escaped_ : store_.front();
}

// Compares two of the key's letters at 16 places at once. glibc's memmem would first build a table.
size_t findQuotedKey(std::string_view json, std::string_view quoted_key) {
  const size_t last = quoted_key.size() - 2;
  if (json.size() < last + sizeof(Bytes16)) {
    return json.find(quoted_key);
  }
  // The final step overlaps the one before.
  const size_t final_step = json.size() - last - sizeof(Bytes16);
  for (size_t at = 0;; at = std::min(at + sizeof(Bytes16), final_step)) {
    Bytes16 firsts;
    Bytes16 lasts;
    std::memcpy(&firsts, json.data() + at + 1, sizeof firsts);
    std::memcpy(&lasts, json.data() + at + last, sizeof lasts);
    const auto halves = std::bit_cast<std::array<uint64_t, 2>>((firsts == quoted_key[1]) &
                                                               (lasts == quoted_key[last]));
    for (size_t half = 0; (halves[0] | halves[1]) != 0 && half < halves.size(); ++half) {
      constexpr uint64_t kLowestBits = 0x0101010101010101;
      for (uint64_t bits = halves[half] & kLowestBits; bits != 0; bits &= bits - 1) {
        const size_t place = at + 8 * half + std::countr_zero(bits) / 8;
        if (json[place] == '"' && json.substr(place).starts_with(quoted_key)) {
          return place;
        }
      }
    }
    if (at == final_step) {
      return kNone;
    }
  }
}

size_t findUnusualEscape(std::string_view text, size_t from) {
  // In text that escapes all non-ASCII characters the next escape is near, so look there first.
  for (const size_t near = std::min(from + 8, text.size()); from + 1 < near; ++from) {
    if (unusualAt(text.data() + from)) {
      return from;
    }
  }
  size_t at = text.find('\\', skipUsualStrides(text, from));
  while (at != kNone && at + 1 < text.size()) {
    if (unusualAt(text.data() + at)) {
      return at;
    }
    at = text.find('\\', at + 1);
  }
  return kNone;
}

std::optional<std::string_view> canonicalText(std::string_view escaped, TextStore& store) {
  std::string* rewritten = nullptr;
  size_t copied = 0;
  size_t at = 0;
  while ((at = findUnusualEscape(escaped, at)) != kNone) {
    if (!beginsEscape(escaped, at) || escaped[at + 1] == 'b' || escaped[at + 1] == 'f') {
      ++at;
      continue;
    }
    if (rewritten == nullptr) {
      rewritten = &store.emplace_front();
      rewritten->reserve(escaped.size());
    }
    rewritten->append(escaped, copied, at - copied);
    const size_t length = rewriteEscape(escaped, at, *rewritten);
    if (length == 0) {
      return std::nullopt;
    }
    at += length;
    copied = at;
  }
  if (rewritten == nullptr) {
    return escaped;
  }
  return rewritten->append(escaped, copied);
}

std::string decodeText(std::string_view canonical) {
  std::string decoded;
  for (size_t at = canonical.find('\\'); at != kNone; at = canonical.find('\\')) {
    decoded.append(canonical, 0, at);
    if (const std::optional<unsigned> unit = unicodeEscapeAt(canonical, at)) {
      appendUtf8(decoded, *unit);
    } else {
      decoded += kShortEscaped[kShortEscapes.find(canonical[at + 1])];
    }
    canonical.remove_prefix(at + escapeLength(canonical, at));
  }
  return decoded.append(canonical);
}

size_t wholeCharacters(std::string_view canonical, size_t length) {
  if (length >= canonical.size()) {
    return canonical.size();
  }
  for (size_t back = 1; back < kUnicodeEscapeLength && back <= length; ++back) {
    const size_t at = length - back;
    if (beginsEscape(canonical, at) && escapeLength(canonical, at) > back) {
      return at;
    }
  }
  while (length > 0 && (static_cast<uint8_t>(canonical[length]) & 0xC0U) == 0x80) {
    --length;
  }
  return length;
}

size_t takeDecodedBytes(std::string_view canonical, size_t& decoded_bytes) {
  size_t length = 0;
  for (; length < canonical.size() && decoded_bytes > 0; --decoded_bytes) {
    length += canonical[length] == '\\' ? escapeLength(canonical, length) : 1;
  }
  return wholeCharacters(canonical, length);
}

} // namespace warmgate::router
