#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace warmgate::gateway {

using TraceId = std::array<char, 16>;
using SpanId = std::array<char, 8>;

// What the W3C's `traceparent` header says.
struct TraceContext {
  // Absent if the standard says to ignore the header.
  static std::optional<TraceContext> parse(std::string_view traceparent);

  std::string traceIdInHex() const;
  std::string traceparent() const;

  TraceId trace{};
  SpanId span{};
  bool is_sampled = false;
  bool is_random = false; // Its trace's id is.
};

} // namespace warmgate::gateway
