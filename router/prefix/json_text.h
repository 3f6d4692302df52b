#pragma once

#include <cstddef>
#include <forward_list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

// Prompts are compared and hashed as *canonical text*: the inside of a JSON string, escaping only
// what JSON demands, in the shortest way. Most clients send exactly that, so their bytes are used
// where they lie, and nothing is decoded.
namespace warmgate::router {

// Rewritten text, at stable addresses.
using TextStore = std::forward_list<std::string>;

// A string that is rewritten only if its text is asked for. Any thread may ask.
class LazyText {
public:
  // It must have no broken escape.
  void assign(std::string_view escaped) { escaped_ = escaped; }
  std::string_view canonical() const;

private:
  std::string_view escaped_;
  mutable std::once_flag once_;
  mutable TextStore store_;
};

// As `find`, and quicker, for text that starts with a quote. JSON is full of those.
size_t findQuotedKey(std::string_view json, std::string_view quoted_key);
inline bool hasQuotedKey(std::string_view json, std::string_view quoted_key) {
  return findQuotedKey(json, quoted_key) != std::string_view::npos;
}

// The first backslash from there on that may begin an escape which is not canonical, or npos.
size_t findUnusualEscape(std::string_view text, size_t from);
// `escaped` itself if it is canonical, else a rewrite kept in `store`. Absent for a broken escape.
std::optional<std::string_view> canonicalText(std::string_view escaped, TextStore& store);

std::string decodeText(std::string_view canonical);
// The greatest length up to `length` that splits no escape and no character.
size_t wholeCharacters(std::string_view canonical, size_t length);
// The length of the text that decodes to at most `decoded_bytes`, which it counts down.
size_t takeDecodedBytes(std::string_view canonical, size_t& decoded_bytes);

} // namespace warmgate::router
