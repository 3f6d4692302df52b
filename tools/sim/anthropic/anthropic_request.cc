#include "tools/sim/anthropic/anthropic.h"
#include "tools/sim/api/fields.h"

namespace warmgate::sim {
namespace {

constexpr uint64_t kLeastThinkingBudget = 1024;

const Names kPromptFields = {"cache_control", "messages", "model",       "output_config", "speed",
                             "system",        "thinking", "tool_choice", "tools"};
const Names kGenerationFields = {"container",   "diagnostics",  "inference_geo",  "max_tokens",
                                 "metadata",    "service_tier", "stop_sequences", "stream",
                                 "temperature", "top_k",        "top_p"};
const Names kBetaFields = {
    "billing_policy", "compaction",    "context_management", "fallback_credit_token",  "fallbacks",
    "mcp_servers",    "output_format", "resumption",         "server_timeout_minutes", "thread"};

Result<void> checkFields(const Json& body, const Request& request) {
  for (const Json& field : body.items) {
    if (isOneOf(field.key, kBetaFields) && !request.caller.uses_betas) {
      return fail(field.key + " needs an anthropic-beta header");
    }
    if (isOneOf(field.key, kGenerationFields) && request.api == Api::CountTokens) {
      return fail(field.key + " is not a field of count_tokens");
    }
    if (!isOneOf(field.key, kPromptFields) && !isOneOf(field.key, kGenerationFields) &&
        !isOneOf(field.key, kBetaFields)) {
      return fail(unknownField(field.key));
    }
  }
  return {};
}

Result<void> readToolChoice(const Json& body, Request& request) {
  const Json& choice = body["tool_choice"];
  const std::string& type = choice["type"].text;
  if (choice.isNull() || type == "auto" || type == "none") {
    return {};
  }
  if (type != "any" && (type != "tool" || choice["name"].text.empty())) {
    return fail("tool_choice must have the type auto, none, any, or tool with a name");
  }
  return forceTool(body["tools"], choice["name"].text, request);
}

Result<void> checkCombinations(const Json& body, const Request& request) {
  const uint64_t max_tokens = body["max_tokens"].count().value_or(0);
  const bool thinks = body["thinking"]["type"].text == "enabled";
  const bool forces_tool = !request.forced_tool.empty();
  const bool has_format = !body["output_config"]["format"].isNull();
  if (max_tokens == 0 && (request.stream || thinks || forces_tool || has_format)) {
    return fail("max_tokens cannot be 0 with stream, thinking enabled, output_config.format, or "
                "tool_choice any or tool");
  }
  if (!thinks) {
    return {};
  }
  const uint64_t budget = body["thinking"]["budget_tokens"].count().value_or(0);
  if (budget < kLeastThinkingBudget) {
    return fail("thinking.budget_tokens must be at least 1024");
  }
  if (max_tokens <= budget) {
    return fail("max_tokens must be greater than thinking.budget_tokens");
  }
  if (forces_tool) {
    return fail("thinking cannot be enabled when tool_choice forces a tool");
  }
  return {};
}

} // namespace

Result<void> readAnthropicRequest(const Json& body, const Options& options, Request& request) {
  const bool hosted = request.model.hosted();
  auto read = (hosted ? checkFields(body, request) : Result<void>()).and_then([&] {
    return renderMessages(body, request);
  });
  if (!read || request.api == Api::CountTokens) {
    return read;
  }
  if (body["max_tokens"].isNull()) {
    return fail("max_tokens is required");
  }
  return readSwitch(body["stream"], request.stream)
      .and_then([&] { return readToolChoice(body, request); })
      .and_then(
          [&] { return readOutputLength(body["max_tokens"], hosted ? 0 : 1, options, request); })
      .and_then([&] { return hosted ? checkCombinations(body, request) : Result<void>(); });
}

} // namespace warmgate::sim
