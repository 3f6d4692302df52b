#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/result.h"

namespace warmgate {

// A JSON value. Numbers keep their text, since RapidJSON's own conversion is not safe on
// all input.
struct Json {
  enum class Kind : uint8_t { Null, Bool, Number, String, Array, Object };

  Kind kind = Kind::Null;
  std::string key;         // Its name, if it is a member of an object.
  std::string text;        // Of a string, number or boolean.
  std::vector<Json> items; // Of an array or object.

  // Refuses invalid UTF-8, and documents that are too deep or have too many values.
  static Result<Json> parse(std::string_view text);

  // If a key is repeated, the last one wins, as in the engines, jq and Python.
  const Json* find(std::string_view name) const;
  // A null value if there is no such member.
  const Json& operator[](std::string_view name) const;
  // A null value if a list has no such item.
  const Json& item(size_t index) const;
  bool isNull() const { return is(Kind::Null); }
  bool isTrue() const { return is(Kind::Bool) && text == "true"; }
  bool is(Kind wanted) const { return kind == wanted; }
  // Nothing unless it is a whole number, 0 or more.
  std::optional<uint64_t> count() const;
  std::optional<double> number() const;
  // A copy that lacks the members of this name.
  Json without(std::string_view name) const;
  // Without spaces, and with one way to escape each character.
  std::string compact() const;
  // Indented, with a newline at its end.
  std::string pretty() const;
};

} // namespace warmgate
