#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include <simdjson.h>

#include "config/base/text_buffer.h"
#include "router/prefix/json_text.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

// Walks a request body with simdjson On-Demand, which checks only what is visited, so every value
// must be passed to exactly one method here. Each returns false once the body is found broken.
class JsonWalker {
public:
  using Value = simdjson::ondemand::value;
  using Type = simdjson::ondemand::json_type;

  static constexpr size_t kMaxDepth = 256;

  struct Member {
    std::string_view key; // Canonical text.
    size_t begin;         // Of the key's opening quote.
    Value value;

    bool isCacheMarker() const {
      return key == "cache_control" || key == "prompt_cache_breakpoint";
    }
  };

  // What was parsed is the body itself, or a copy of its end behind a stand-in for its start.
  // Offsets and text are always the body's.
  struct Source {
    std::string_view body;
    std::string_view parsed;
  };

  // Of the two kinds of cache marker, only `marker_key` means anything to the body's API.
  JsonWalker(Source source, simdjson::ondemand::document& document, TextStore& store,
             std::string_view marker_key)
      : parsed_(source.parsed), shift_(source.body.size() - source.parsed.size()),
        body_(source.body), document_(document), store_(store), marker_key_(marker_key),
        first_unusual_(findUnusualEscape(parsed_, 0)) {}

  template <typename Visit>
  bool rootMembers(Visit visit) {
    simdjson::ondemand::object object;
    return openRoot(object) && walkObject(object, visit) && checkNothingFollows();
  }

  template <typename Visit>
  bool members(Value& value, Visit visit) {
    simdjson::ondemand::object object;
    return check(value.get_object().get(object)) && walkObject(object, visit);
  }

  template <typename Visit>
  bool elements(Value& value, Visit visit) {
    simdjson::ondemand::array array;
    if (!check(value.get_array().get(array)) || !enter()) {
      return false;
    }
    for (auto next : array) {
      Value element;
      if (!check(next.get(element)) || !visit(element)) {
        return false;
      }
    }
    return leave();
  }

  // A string, as canonical text. One with a broken escape comes out empty, and is remembered.
  [[gnu::always_inline]] bool text(Value& value, std::string_view& canonical) {
    const Span token = tokenOf(value);
    if (!check(value.get_raw_json_string().error())) {
      return false;
    }
    canonical = canonicalOrEmpty({token.begin + 1, token.end - 1});
    return true;
  }
  // A number, true, false or null, as written.
  bool literal(Value& value, std::string_view& token);
  bool skip(Value& value) { return walk(value, nullptr); }
  // In place of walking a value that ends there, and whose very bytes have been checked before.
  void passOver(size_t end) { last_end_ = end - shift_; }
  // Appends a form of the value that does not depend on spacing, escapes or cache markers.
  bool flatten(Value& value, TextBuffer& out) { return walk(value, &out); }

  bool readMarker(Member& member);
  // The longest-lived of the markers that were read or walked over since this was last asked.
  CacheControl takeMarker() { return std::exchange(marker_, CacheControl::None); }
  // Counts those that are null too.
  size_t markerKeysSeen() const { return marker_keys_seen_; }
  size_t markersSeen() const { return markers_seen_; }
  void countMarkers(size_t more) { markers_seen_ += more; }

  [[gnu::always_inline]] static bool is(Value& value, Type type) {
    Type found{};
    return value.type().get(found) == simdjson::SUCCESS && found == type;
  }
  size_t beginOf(Value& value) const { return shift_ + placeOf(value.raw_json_token().data()); }
  std::string_view body() const { return body_; }
  // Where the value that was walked last ends.
  size_t lastEnd() const { return shift_ + last_end_; }

  bool reject(std::string cause);
  const std::string& error() const { return error_; }
  bool sawBrokenEscape() const { return broken_escape_; }
  bool sawFileId() const { return saw_file_id_; }

private:
  template <typename Visit>
  bool walkObject(simdjson::ondemand::object& object, Visit& visit) {
    if (!enter()) {
      return false;
    }
    for (auto next : object) {
      simdjson::ondemand::field field;
      if (!check(std::move(next).get(field))) {
        return false;
      }
      Member member = memberOf(field);
      // In a tool's schema, a parameter of that name is an object.
      saw_file_id_ |= member.key.starts_with("file_id") && !is(member.value, Type::object);
      if (!visit(member)) {
        return false;
      }
    }
    return leave();
  }

  // From here on, offsets are those of `parsed_`.
  size_t placeOf(const char* at) const { return at - parsed_.data(); }

  Member memberOf(simdjson::ondemand::field& field) {
    const size_t begin = placeOf(field.key().raw());
    // The key's end is found from the value: back over the colon, to the closing quote.
    const size_t value = placeOf(field.value().raw_json_token().data());
    const size_t end = backOverSpace(backOverSpace(value) - 1) - 1;
    return {canonicalOrEmpty({begin, end}), shift_ + begin - 1, field.value()};
  }

  std::string_view canonicalOrEmpty(Span escaped) {
    if (escaped.end <= first_unusual_) [[likely]] {
      return {body_.data() + shift_ + escaped.begin, escaped.end - escaped.begin};
    }
    return rewrite(escaped);
  }

  Span tokenOf(Value& value) {
    const std::string_view token = value.raw_json_token();
    const size_t begin = placeOf(token.data());
    last_end_ = std::max(begin, backOverSpace(begin + token.size()));
    return {begin, last_end_};
  }

  size_t backOverSpace(size_t end) const {
    while (end > 0 && isSpace(parsed_[end - 1])) {
      --end;
    }
    return end;
  }

  static bool isSpace(char c) {
    return static_cast<uint8_t>(c) <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
  }
  bool enter() { return ++depth_ <= kMaxDepth || rejectAsTooDeep(); }
  bool check(simdjson::error_code error) { return error == simdjson::SUCCESS || rejectSyntax(); }

  bool openRoot(simdjson::ondemand::object& object);
  bool checkNothingFollows();
  bool walk(Value& value, TextBuffer* out);
  std::string_view rewrite(Span escaped);
  bool leave();
  [[gnu::cold]] bool rejectAsTooDeep();
  [[gnu::cold]] bool rejectSyntax();
  [[gnu::cold]] bool rejectAt(size_t offset, std::string_view cause);

  std::string_view parsed_;
  size_t shift_;
  std::string_view body_;
  simdjson::ondemand::document& document_;
  TextStore& store_;
  std::string_view marker_key_;
  size_t first_unusual_; // Of the escapes not yet walked. One search serves all strings up to it.
  CacheControl marker_ = CacheControl::None;
  size_t markers_seen_ = 0;
  size_t marker_keys_seen_ = 0;
  size_t depth_ = 0;
  size_t last_end_ = 0;
  bool broken_escape_ = false;
  bool saw_file_id_ = false;
  std::string error_;
};

} // namespace warmgate::router
