#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <type_traits>

#include "config/units.h"

namespace warmgate::trial {

inline double toSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Writes one member with either of RapidJSON's writers. A Duration is in seconds.
template <typename Writer, typename Value>
void put(Writer& json, const char* key, const Value& value) {
  json.Key(key);
  if constexpr (std::is_same_v<Value, bool>) {
    json.Bool(value);
  } else if constexpr (std::is_integral_v<Value>) {
    json.Uint64(static_cast<uint64_t>(value));
  } else if constexpr (std::is_floating_point_v<Value>) {
    json.Double(value);
  } else if constexpr (std::is_same_v<Value, Duration>) {
    json.Double(toSeconds(value));
  } else {
    const std::string_view text = value;
    json.String(text.data(), static_cast<unsigned>(text.size()));
  }
}

template <typename Writer, typename Value>
void put(Writer& json, const char* key, const std::optional<Value>& value) {
  if (value) {
    put(json, key, *value);
  } else {
    json.Key(key);
    json.Null();
  }
}

} // namespace warmgate::trial
