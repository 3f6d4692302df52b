#include <fmt/core.h>

#include "tools/sim/api/fields.h"
#include "tools/sim/openai/openai.h"
#include "tools/sim/openai/openai_prompt.h"

namespace warmgate::sim {
namespace {

using Kind = Json::Kind;

constexpr uint64_t kLeastOutput = 16;

const Names kFields = {"access_programs",
                       "background",
                       "background_options",
                       "context_management",
                       "conversation",
                       "image",
                       "include",
                       "input",
                       "instructions",
                       "max_output_tokens",
                       "max_tool_calls",
                       "metadata",
                       "model",
                       "moderation",
                       "parallel_tool_calls",
                       "previous_response_id",
                       "prompt",
                       "prompt_cache_key",
                       "prompt_cache_options",
                       "prompt_cache_retention",
                       "reasoning",
                       "safety_identifier",
                       "service_tier",
                       "storage_routing",
                       "store",
                       "stream",
                       "stream_options",
                       "temperature",
                       "text",
                       "tool_choice",
                       "tools",
                       "top_logprobs",
                       "top_p",
                       "truncation",
                       "user"};
const Names kEchoedFields = {
    "instructions",         "max_output_tokens", "metadata", "parallel_tool_calls",
    "previous_response_id", "tool_choice",       "tools"};

Result<void> readInput(const Json& body, std::vector<Json>& items) {
  const Json& input = body["input"];
  if (input.is(Kind::String)) {
    Json& message = items.emplace_back(Json{.kind = Kind::Object});
    message.items = {{Kind::String, "role", "user"}, {Kind::String, "content", input.text}};
  } else if (input.is(Kind::Array)) {
    items.insert(items.end(), input.items.begin(), input.items.end());
  }
  if (items.empty() || !(input.is(Kind::String) || input.is(Kind::Array) || input.isNull())) {
    return fail("input must be a string or an array of at least one item");
  }
  return {};
}

// An item's own id and status are left out, so that one sent back equals one that was stored.
Result<void> addItem(const Json& item, OpenAiPrompt& prompt) {
  const std::string& type = item["type"].text;
  const std::string& call_id = item["call_id"].text;
  if (type.empty() || type == "message") {
    if (!isOneOf(item["role"].text, {"user", "assistant", "system", "developer"})) {
      return fail("role must be user, assistant, system or developer");
    }
    return prompt.addMessage(item["role"].text, item["content"]);
  }
  if (type == "function_call_output" || type == "custom_tool_call_output") {
    return prompt.addResult(call_id, item["output"]);
  }
  if (type == "function_call" || type == "custom_tool_call") {
    prompt.expectResult(call_id);
    prompt.addPlainTurn("assistant", fmt::format("{} {} {}{}", call_id, item["name"].text,
                                                 item["arguments"].text, item["input"].text));
  } else {
    prompt.addPlainTurn("assistant", item.compact());
  }
  return {};
}

Result<void> render(const Json& body, Request& request) {
  OpenAiPrompt prompt(body, request);
  if (auto added = prompt.addTools(); !added) {
    return added;
  }
  if (const Json& instructions = body["instructions"]; instructions.is(Kind::String)) {
    prompt.addPlainTurn("system", instructions.text);
  } else if (!instructions.isNull()) {
    return fail("instructions must be a string");
  }
  const std::vector<Json>& items = request.conversation.items;
  for (size_t i = 0; i < items.size(); ++i) {
    if (const auto added = addItem(items[i], prompt); !added) {
      return fail(fmt::format("item {} of the conversation: {}", i, added.error()));
    }
  }
  return prompt.finish();
}

Result<void> readResponseSwitches(const Json& body, Request& request) {
  if (!body["stream_options"].isNull() && body["stream"].text != "true") {
    return fail("stream_options is allowed only when stream is true");
  }
  if (request.model.hosted()) {
    if (auto known = checkKnownFields(body["stream_options"], {"include_obfuscation"}); !known) {
      return known;
    }
  }
  return readSwitch(body["stream"], request.stream).and_then([&] {
    return readSwitch(body["store"], request.conversation.store);
  });
}

Result<void> readResponseToolChoice(const Json& body, Request& request) {
  const Json& choice = body["tool_choice"];
  if (choice["mode"].text == "required") {
    return forceTool(choice["tools"], {}, request);
  }
  if (choice.text == "required" || choice["type"].text == "function") {
    return forceTool(body["tools"], choice["name"].text, request);
  }
  return {};
}

Result<void> readPrewarm(const Json& body, Request& request) {
  bool prewarm = false;
  return readSwitch(body["prompt_cache_options"]["prewarm"], prewarm).map([&] {
    if (prewarm && request.model.hosted()) {
      request.job.output_tokens = 0;
      request.ends_at_limit = false;
    }
  });
}

} // namespace

Result<void> readResponsesRequest(const Json& body, const Options& options, Request& request) {
  const bool hosted = request.model.hosted();
  const uint64_t least = hosted ? kLeastOutput : 1;
  for (const std::string_view name : kEchoedFields) {
    if (!body[name].isNull()) {
      request.conversation.echoed.push_back(body[name]);
    }
  }
  return (hosted ? checkKnownFields(body, kFields) : Result<void>())
      .and_then([&] { return readInput(body, request.conversation.items); })
      .and_then([&] { return render(body, request); })
      .and_then([&] { return readResponseSwitches(body, request); })
      .and_then([&] { return readResponseToolChoice(body, request); })
      .and_then(
          [&] { return readOutputLength(body["max_output_tokens"], least, options, request); })
      .and_then([&] { return readPrewarm(body, request); });
}

} // namespace warmgate::sim
