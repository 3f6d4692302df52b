#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "gateway/tracing/trace_context.h"

// OpenTelemetry's protocol for traces, in its protobuf form.
namespace warmgate::gateway::otlp {

// It is left out if it has neither a text nor a number.
struct Attribute {
  Attribute(std::string_view its_key, std::string_view value) : key(its_key), text(value) {}
  Attribute(std::string_view its_key, std::optional<int64_t> value) : key(its_key), number(value) {}

  std::string_view key;
  std::string_view text;
  std::optional<int64_t> number;
};

struct Span {
  enum class Kind : uint8_t { Internal = 1, Server = 2, Client = 3 };

  std::string_view name;
  Kind kind = Kind::Internal;
  TraceId trace{};
  SpanId id{};
  SpanId parent{}; // Zeros if it has none.
  std::string_view trace_state;
  int64_t start_us = 0; // Since the epoch.
  int64_t end_us = 0;
  std::string_view error; // Empty unless it failed.
};

// Encoded spans. Two such lists may be joined end to end.
struct Spans {
  void add(const Span& span, std::initializer_list<Attribute> attributes);

  std::string bytes;
  size_t count = 0;
};

// The body of a request to a collector.
std::string exportRequest(std::initializer_list<Attribute> resource, const Spans& spans);
// How many spans the collector rejected, according to its successful response.
uint64_t rejectedSpans(std::string_view response);

} // namespace warmgate::gateway::otlp
