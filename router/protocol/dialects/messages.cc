#include "router/protocol/dialects/messages.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "router/protocol/known_keys.h"

namespace warmgate::router {
namespace {

// Anthropic looks at this many blocks for each breakpoint, counting the breakpoint's own.
constexpr ptrdiff_t kLookbackBlocks = 20;

} // namespace

std::string_view MessagesDialect::errorTypeOf(int status) {
  switch (status) {
  case 400:
    return "invalid_request_error";
  case 401:
    return "authentication_error";
  case 403:
    return "permission_error";
  case 404:
    return "not_found_error";
  case 413:
    return "request_too_large";
  case 429:
    return "rate_limit_error";
  case 503:
  case 529:
    return "overloaded_error";
  case 504:
    return "timeout_error";
  default:
    return "api_error";
  }
}

// Anthropic takes `max_tokens: 0` only from a request that demands no output.
size_t MessagesDialect::leastOutputWith(std::string_view key, std::string_view flattened) const {
  constexpr std::string_view kBudget = R"("budget_tokens":)";
  if (key == "thinking" && config::contains(flattened, R"("type":"enabled")")) {
    const size_t at = std::min(flattened.find(kBudget), flattened.size() - kBudget.size());
    uint32_t budget = 0;
    std::from_chars(flattened.begin() + at + kBudget.size(), flattened.end(), budget);
    return size_t{budget} + 1;
  }
  const bool demands_output =
      (key == "tool_choice" && forcesTool(flattened)) ||
      (key == "output_config" && config::contains(flattened, R"("format":{)"));
  return demands_output ? 1 : 0;
}

bool MessagesDialect::takesAutomaticMarker(const Piece& piece, const BodyLayout& /*layout*/) const {
  return piece.markable;
}

bool MessagesDialect::looksBackTo(const Piece& piece, size_t breakpoint, const Prompt& prompt,
                                  const BodyLayout& /*layout*/) const {
  return std::count_if(&piece, &prompt.pieceAt(breakpoint - 1) + 1, [](const Piece& between) {
           return between.kind != Piece::Kind::MessageStart;
         }) < kLookbackBlocks;
}

// Anthropic refuses a marker that a longer-lived one follows.
std::string_view MessagesDialect::markerMember(const BodyLayout& layout, Prefix prefix) const {
  const bool for_an_hour =
      layout.automatic_marker == CacheControl::Hour ||
      std::ranges::any_of(prefix.prompt->pieces(), [&](const Piece& later) {
        return later.end() >= prefix.length && later.marker == CacheControl::Hour;
      });
  return for_an_hour ? R"(,"cache_control":{"type":"ephemeral","ttl":"1h"})"
                     : R"(,"cache_control":{"type":"ephemeral"})";
}

size_t MessagesDialect::prewarmOutputTokens(const BodyLayout& layout, const Recipient& to) const {
  return to.profile().ignores_thinking_budget
             ? 1
             : std::max<size_t>(layout.least_output, to.profile().provider == family ? 0 : 1);
}

std::string MessagesDialect::prewarmOutputLimit(const BodyLayout& layout,
                                                const Recipient& to) const {
  return fmt::format(R"("max_tokens":{})", prewarmOutputTokens(layout, to));
}

std::string MessagesDialect::prewarmCacheSetting(std::string_view body, const BodyLayout& layout,
                                                 bool is_automatic) const {
  return std::string(is_automatic ? layout.cache_setting.in(body) : "");
}

bool MessagesDialect::isToolCallId(std::string_view field_path) const {
  return field_path == "content.id" || field_path == "content.tool_use_id";
}

std::string MessagesDialect::toolResult(std::string_view id, bool /*is_custom_tool*/) const {
  return fmt::format(R"({{"type":"tool_result","content":".","tool_use_id":{}}})", quoteJson(id));
}

void MessagesDialect::readField(std::string_view& field_path, std::string_view text,
                                ReplyPart& part) const {
  using config::takePrefix;
  if (!isGated()) {
    return;
  }
  takePrefix(field_path, "message.");
  std::string_view inner = field_path;
  takePrefix(inner, "delta.");
  if (inner == "stop_reason") {
    part.reply.finished = 1;
    part.noteStopReason(text);
  } else if (inner == "container.id" || inner.ends_with(".content.content.file_id")) {
    addId(part.reply.tool_made_ids, text);
  } else if (inner == "content_block.type") {
    part.has_output |= text != "text" && text != "thinking";
  } else if (takePrefix(inner, "content_block.") || takePrefix(inner, "content.")) {
    part.addOutput(inner == "type" ? "" : text);
  }
}

bool MessagesDialect::isPlainDelta(std::string_view data) const {
  return isGated() &&
         config::contains(data.substr(0, kEventTypeWithinBytes), R"("content_block_delta")");
}

std::string MessagesDialect::errorBody(journal::Code code, std::string_view message) const {
  return fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{},"code":"{}"}}}})",
                     errorTypeOf(journal::info(code).status), quoteJson(message),
                     journal::name(code));
}

std::string MessagesDialect::errorEvent(journal::Code code, std::string_view message,
                                        size_t /*events_before*/) const {
  return fmt::format("event: error\ndata: {}\n\n", errorBody(code, message));
}

} // namespace warmgate::router
