#pragma once

#include <cstdint>
#include <optional>
#include <source_location>

namespace warmgate {

// A failed assertion is a bug of ours. It aborts a test build. A release counts and logs it, and
// goes on, since one wrong call does less harm than ending them all.

[[gnu::cold]] void failAssertion(std::source_location place);
uint64_t assertionFailures();

// Returns `holds`, so that a release can step around the damage.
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
