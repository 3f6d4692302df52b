#include "router/protocol/dialects/responses.h"

#include <fmt/core.h>

#include "config/base/json_writer.h"
#include "config/base/text.h"

namespace warmgate::router {

size_t ResponsesDialect::prewarmOutputTokens(const BodyLayout& /*layout*/,
                                             const Recipient& to) const {
  return to.rules.at_breakpoints ? 0 : to.profile().least_responses_output;
}

// The limit is required, even where `prewarm` stops all output.
std::string ResponsesDialect::prewarmOutputLimit(const BodyLayout& layout,
                                                 const Recipient& to) const {
  const size_t tokens = prewarmOutputTokens(layout, to);
  return fmt::format(R"("store":false,"max_output_tokens":{})",
                     tokens > 0 ? tokens : kLeastReasoningOutput);
}

std::string ResponsesDialect::prewarmCacheSetting(std::string_view /*body*/,
                                                  const BodyLayout& layout,
                                                  bool is_automatic) const {
  return cacheOptions(layout, is_automatic, R"(,"prewarm":true)");
}

bool ResponsesDialect::isToolCallId(std::string_view field_path) const {
  return field_path == "call_id";
}

std::string ResponsesDialect::toolResult(std::string_view id, bool is_custom_tool) const {
  return fmt::format(R"({{"type":"{}_call_output","output":".","call_id":{}}})",
                     is_custom_tool ? "custom_tool" : "function", quoteJson(id));
}

void ResponsesDialect::readField(std::string_view& field_path, std::string_view text,
                                 ReplyPart& part) const {
  config::takePrefix(field_path, "response.");
  Reply& reply = part.reply;
  if (field_path == "item.type") {
    // Reasoning and tool calls can go on for long before their first delta.
    part.has_output |= text != "message" && text != "mcp_list_tools";
  } else if (field_path == "output.id" || field_path == "item.id") {
    addId(reply.item_ids, text);
  } else if (field_path.ends_with(".container_id") ||
             (field_path.ends_with(".file_id") && text.starts_with("cfile_"))) {
    // A reply also cites uploaded files, which its key does not own.
    addId(reply.tool_made_ids, text);
  } else if (field_path == "status") {
    // vLLM calls a response `cancelled` when it has aborted it.
    reply.is_error |= text == "failed" || text == "cancelled";
  } else if (field_path.ends_with("content.text") || field_path.ends_with("arguments") ||
             field_path == "text") {
    part.has_output |= !reply.has_output && !text.empty();
    reply.output_bytes += text.size();
  }
}

bool ResponsesDialect::isPlainDelta(std::string_view data) const {
  return config::contains(data.substr(0, kEventTypeWithinBytes), R"(.delta")");
}

// The API's own event is flat. It is the `error` member that makes the SDKs raise.
std::string ResponsesDialect::errorEvent(journal::Code code, std::string_view message,
                                         size_t events_before) const {
  return fmt::format("event: error\ndata: "
                     R"({{"type":"error","code":"{}","message":{},"param":null,)"
                     R"("sequence_number":{},"error":{}}})"
                     "\n\n{}",
                     journal::name(code), quoteJson(message), events_before,
                     errorObject(code, message),
                     failedEvent(journal::name(code), message, events_before + 1));
}

std::string ResponsesDialect::failedEvent(std::string_view code, std::string_view message,
                                          size_t events_before) {
  return fmt::format("event: response.failed\ndata: "
                     R"({{"type":"response.failed","sequence_number":{},"response":{{"id":"",)"
                     R"("object":"response","status":"failed","output":[],)"
                     R"("error":{{"code":{},"message":{}}}}}}})"
                     "\n\n",
                     events_before, quoteJson(code), quoteJson(message));
}

} // namespace warmgate::router
