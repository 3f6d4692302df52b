#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <simdjson.h>

#include "router/api/json_text.h"
#include "router/api/prompt.h"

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

  // Of the two kinds of cache marker, only `marker_key` means anything to the body's API.
  JsonWalker(std::string_view body, simdjson::ondemand::document& document, TextStore& store,
             std::string_view marker_key)
      : body_(body), document_(document), store_(store), marker_key_(marker_key) {}

  template <typename Visit>
  bool rootMembers(Visit visit) {
    simdjson::ondemand::object object;
    return openRoot(object) && walkObject(object, visit) && checkNothingFollows();
  }

  template <typename Visit>
  bool members(Value value, Visit visit) {
    simdjson::ondemand::object object;
    return check(value.get_object().get(object)) && walkObject(object, visit);
  }

  template <typename Visit>
  bool elements(Value value, Visit visit) {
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
  bool text(Value value, std::string_view& canonical);
  // A number, true, false or null, as written.
  bool literal(Value value, std::string_view& token);
  bool skip(Value value) { return walk(value, nullptr); }
  // Appends a form of the value that does not depend on spacing, escapes or cache markers.
  bool flatten(Value value, std::string& out) { return walk(value, &out); }

  bool readMarker(Member& member);
  // The longest-lived of the markers that were read or walked over since this was last asked.
  Marker takeMarker() { return std::exchange(marker_, Marker::None); }
  // Counts those that are null too.
  size_t markerKeysSeen() const { return marker_keys_seen_; }
  size_t markersSeen() const { return markers_seen_; }

  static bool is(Value& value, Type type);
  size_t beginOf(Value& value) const { return value.raw_json_token().data() - body_.data(); }
  // Where the value that was walked last ends.
  size_t lastEnd() const { return last_end_; }

  bool reject(std::string cause);
  const std::string& error() const { return error_; }
  bool sawBrokenEscape() const { return broken_escape_; }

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
      if (!visit(member)) {
        return false;
      }
    }
    return leave();
  }

  bool openRoot(simdjson::ondemand::object& object);
  bool checkNothingFollows();
  Member memberOf(simdjson::ondemand::field& field);
  bool walk(Value value, std::string* out);
  std::string_view canonicalOrEmpty(std::string_view escaped);
  std::string_view tokenOf(Value& value);
  size_t backOverSpace(size_t end) const;
  bool enter();
  bool leave();
  bool check(simdjson::error_code error);
  bool rejectAt(size_t offset, std::string_view cause);

  std::string_view body_;
  simdjson::ondemand::document& document_;
  TextStore& store_;
  std::string_view marker_key_;
  Marker marker_ = Marker::None;
  size_t markers_seen_ = 0;
  size_t marker_keys_seen_ = 0;
  size_t depth_ = 0;
  size_t last_end_ = 0;
  bool broken_escape_ = false;
  std::string error_;
};

} // namespace warmgate::router
