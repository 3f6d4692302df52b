#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "config/base/json.h"
#include "config/base/units.h"

// Making JSON values.
namespace warmgate {

// The reverse of `toJson`. Absent unless it is a number.
std::optional<Duration> timeIn(const Json& seconds);

// Text that is not UTF-8 is made printable.
Json toJson(std::string_view text);
// Null unless it is finite.
Json toJson(double number);
// In seconds.
Json toJson(Duration duration);

inline Json toJson(Json value) {
  return value;
}

template <std::integral Integer>
Json toJson(Integer value) {
  if constexpr (std::same_as<Integer, bool>) {
    return {.kind = Json::Kind::Bool, .text = value ? "true" : "false"};
  } else {
    return {.kind = Json::Kind::Number, .text = std::to_string(value)};
  }
}

template <typename Value>
Json toJson(const std::optional<Value>& value) {
  return value ? toJson(*value) : Json();
}

struct JsonMember {
  template <typename Value>
  JsonMember(std::string_view key, Value&& value) : json(toJson(std::forward<Value>(value))) {
    json.key = key;
  }

  Json json;
};

Json jsonObject(std::initializer_list<JsonMember> members);
void addMembers(Json& object, std::initializer_list<JsonMember> members);

template <typename Items, typename Convert = std::identity>
Json jsonList(const Items& items, Convert convert = {}) {
  Json list{.kind = Json::Kind::Array};
  for (const auto& item : items) {
    list.items.push_back(toJson(std::invoke(convert, item)));
  }
  return list;
}

} // namespace warmgate
