#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace warmgate::router {

// One value in an endpoint's reply.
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
bool readJson(std::string_view json, const std::function<void(const JsonField&)>& visit);

} // namespace warmgate::router
