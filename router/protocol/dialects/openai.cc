#include "router/protocol/dialects/openai.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/json_writer.h"

namespace warmgate::router {

// Implicit breakpoints follow a user, a run of tool results, or the opening instructions.
bool OpenAiDialect::takesAutomaticMarker(const Piece& piece, const BodyLayout& layout) const {
  using enum MessageLayout::Speaker;
  const std::span messages(layout.messages);
  const MessageLayout::Speaker speaker = messages[piece.message].speaker;
  if (piece.kind == Piece::Kind::Tools || speaker == Assistant) {
    return false;
  }
  const bool ends_run =
      piece.message + 1 == messages.size() || messages[piece.message + 1].speaker != speaker;
  if (speaker != System) {
    return speaker == User || ends_run;
  }
  const auto is_system = [](const MessageLayout& message) { return message.speaker == System; };
  return ends_run && !(layout.has_preamble && piece.message == 0) &&
         std::ranges::all_of(messages.first(piece.message), is_system);
}

// OpenAI looks at earlier markers, and in implicit mode at the ends of earlier messages.
bool OpenAiDialect::looksBackTo(const Piece& piece, size_t /*breakpoint*/, const Prompt& prompt,
                                const BodyLayout& layout) const {
  const Piece& before = prompt.pieceAt(piece.start - 1);
  return before.marker != CacheControl::None ||
         (layout.automatic_marker != CacheControl::None && before.message != piece.message &&
          takesAutomaticMarker(before, layout));
}

std::string_view OpenAiDialect::markerMember(const BodyLayout& /*layout*/,
                                             Prefix /*prefix*/) const {
  return R"(,"prompt_cache_breakpoint":{"mode":"explicit"})";
}

size_t OpenAiDialect::prewarmOutputTokens(const BodyLayout& /*layout*/, const Recipient& to) const {
  return has_messages && to.rules.reasons ? kLeastReasoningOutput : 1;
}

std::string OpenAiDialect::prewarmOutputLimit(const BodyLayout& layout, const Recipient& to) const {
  const size_t tokens = prewarmOutputTokens(layout, to);
  // OpenAI's reasoning models refuse the older name, and some servers ignore the newer one.
  if (has_messages && (to.profile().provider == family || to.rules.reasons)) {
    return fmt::format(R"("max_completion_tokens":{})", tokens);
  }
  if (has_messages && layout.limits_completion_tokens) {
    return fmt::format(R"("max_tokens":{0},"max_completion_tokens":{0})", tokens);
  }
  return fmt::format(R"("max_tokens":{})", tokens);
}

std::string OpenAiDialect::prewarmCacheSetting(std::string_view /*body*/, const BodyLayout& layout,
                                               bool is_automatic) const {
  return cacheOptions(layout, is_automatic, "");
}

bool OpenAiDialect::isToolCallId(std::string_view field_path) const {
  return field_path == "tool_calls.id" || field_path == "tool_call_id";
}

std::string OpenAiDialect::toolResult(std::string_view id, bool /*is_custom_tool*/) const {
  return fmt::format(R"({{"role":"tool","content":".","tool_call_id":{}}})", quoteJson(id));
}

bool OpenAiDialect::isPlainDelta(std::string_view data) const {
  return !hasMember(data, "\"finish_reason\"") && !hasMember(data, "\"usage\"") &&
         !hasMember(data, "\"error\"") && hasMember(data, "\"choices\"");
}

std::string OpenAiDialect::errorBody(journal::Code code, std::string_view message) const {
  return fmt::format(R"({{"error":{}}})", errorObject(code, message));
}

std::string OpenAiDialect::errorEvent(journal::Code code, std::string_view message,
                                      size_t /*events_before*/) const {
  return fmt::format("data: {}\n\n", errorBody(code, message));
}

std::string OpenAiDialect::cacheOptions(const BodyLayout& layout, bool is_automatic,
                                        std::string_view more) {
  return fmt::format(R"("prompt_cache_options":{{"mode":"{}"{}{}}})",
                     is_automatic ? "implicit" : "explicit",
                     layout.least_lifetime == CacheControl::HalfDay ? R"(,"ttl":"12h")" : "", more);
}

std::string_view OpenAiDialect::errorTypeOf(int status) {
  const char* clients_fault = status == 429 ? "rate_limit_error" : "invalid_request_error";
  return status >= 400 && status < 500 ? clients_fault : "server_error";
}

std::string OpenAiDialect::errorObject(journal::Code code, std::string_view message) {
  return fmt::format(R"({{"message":{},"type":"{}","param":null,"code":"{}"}})", quoteJson(message),
                     errorTypeOf(journal::info(code).status), journal::name(code));
}

} // namespace warmgate::router
