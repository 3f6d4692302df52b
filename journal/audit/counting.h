#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "journal/reader/parsed_record.h"

// Helpers for adding up records. A journal may be damaged, so no number in it is trusted.
namespace warmgate::journal {

// The most calls or pre-warms that a reader follows at once, which bounds its memory.
constexpr size_t kMaxFollowed = 500'000;

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

template <typename T>
using ById = std::unordered_map<std::string, T, TextHash, std::equal_to<>>;

// Reads a count or a duration. A negative value is treated as unknown.
inline std::optional<int64_t> amountOf(Field field) {
  const std::optional<int64_t> value = field.integer();
  return value >= 0 ? value : std::nullopt;
}

// Saturating addition.
inline void addTo(int64_t& sum, std::optional<int64_t> amount) {
  if (__builtin_add_overflow(sum, amount.value_or(0), &sum)) {
    sum = std::numeric_limits<int64_t>::max();
  }
}

} // namespace warmgate::journal
