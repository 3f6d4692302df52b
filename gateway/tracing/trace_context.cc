#include "gateway/tracing/trace_context.h"

#include <charconv>
#include <cstdint>
#include <span>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

// Takes one field from the front of `text`, which must be all of `bytes` in lower-case hex.
bool takeField(std::string_view& text, std::span<char> bytes) {
  const size_t digits = 2 * bytes.size();
  if (std::min(text.find_first_not_of("0123456789abcdef"), text.size()) != digits ||
      (text.size() > digits && text[digits] != '-')) {
    return false;
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    uint8_t byte = 0;
    std::from_chars(&text[2 * i], &text[2 * i] + 2, byte, 16);
    bytes[i] = static_cast<char>(byte);
  }
  text.remove_prefix(std::min(digits + 1, text.size()));
  return true;
}

std::string hexOf(std::span<const char> bytes) {
  return config::hexOf(std::as_bytes(bytes));
}

} // namespace

std::optional<TraceContext> TraceContext::parse(std::string_view traceparent) {
  constexpr size_t kLength = 55; // A later version may add fields.
  const bool is_longer = traceparent.size() > kLength;
  TraceContext context;
  char version = 0;
  char flags = 0;
  if (!takeField(traceparent, {&version, 1}) || !takeField(traceparent, context.trace) ||
      !takeField(traceparent, context.span) || !takeField(traceparent, {&flags, 1}) ||
      version == '\xff' || (version == 0 && is_longer) || context.trace == TraceId() ||
      context.span == SpanId()) {
    return std::nullopt;
  }
  context.is_sampled = (flags & 1) != 0;
  context.is_random = (flags & 2) != 0;
  return context;
}

std::string TraceContext::traceIdInHex() const {
  return hexOf(trace);
}

std::string TraceContext::traceparent() const {
  return fmt::format("00-{}-{}-0{:d}", hexOf(trace), hexOf(span),
                     (is_sampled ? 1 : 0) + (is_random ? 2 : 0));
}

} // namespace warmgate::gateway
