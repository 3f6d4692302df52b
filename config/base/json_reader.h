#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "config/base/json.h"

namespace warmgate {

// One value of a document that is streamed (SAX style), without building a tree.
struct JsonField {
  enum class Kind : uint8_t { String, Number, Boolean, Object };

  std::string_view path; // Its keys joined by dots; lists add nothing: "choices.delta.content".
  Kind kind;
  std::string_view text; // Of a string or a number.

  // Absent unless it is a number that is not negative, and small enough to add and multiply.
  std::optional<double> amount() const;
  std::optional<int64_t> count() const;
};

// Visits every value but nulls and lists, in order, up to the first fault. False if there is one.
// It accepts NaN and text that is not UTF-8, because engines write both.
bool readJson(std::string_view json, const std::function<void(const JsonField&)>& visit);

struct JsonError {
  enum class Kind : uint8_t { Empty, Syntax, Number, Encoding, TooLarge };

  Kind kind = Kind::Syntax;
  std::string message;
};

// Reads strict JSON into `tree`, and reuses the memory that it has.
Result<void, JsonError> readJson(std::string_view json, Json& tree, size_t max_depth = 256,
                                 size_t max_values = 2'000'000);

} // namespace warmgate
