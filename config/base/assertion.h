#pragma once

#include <cstdint>
#include <optional>
#include <source_location>

namespace warmgate {

// A failed assertion is a bug in Warmgate. A debug build aborts. A release build counts and logs it
// and carries on, because one wrong call does less harm than ending every call.

[[gnu::cold]] void failAssertion(std::source_location place);
uint64_t assertionFailures();

// Returns `holds`, so that the caller can skip the unsafe work in a release build.
inline bool ensure(bool holds, std::source_location place = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    failAssertion(place);
  }
  return holds;
}

// The value of an optional that must have one.
template <typename T>
T ensured(const std::optional<T>& value,
          std::source_location place = std::source_location::current()) {
  return ensure(value.has_value(), place) ? *value : T();
}

} // namespace warmgate
