#include <limits>

#include <fmt/core.h>

#include "tools/sim/api/fields.h"
#include "tools/sim/openai/openai.h"
#include "tools/sim/openai/openai_prompt.h"

namespace warmgate::sim {
namespace {

using Kind = Json::Kind;

constexpr uint64_t kLeastReasoningOutput = 16;

const Names kSharedFields = {"frequency_penalty",
                             "logit_bias",
                             "logprobs",
                             "max_tokens",
                             "model",
                             "n",
                             "presence_penalty",
                             "seed",
                             "stop",
                             "stream",
                             "stream_options",
                             "temperature",
                             "top_p",
                             "user"};
const Names kChatFields = {"audio",
                           "function_call",
                           "functions",
                           "max_completion_tokens",
                           "messages",
                           "metadata",
                           "modalities",
                           "moderation",
                           "parallel_tool_calls",
                           "prediction",
                           "prompt_cache_key",
                           "prompt_cache_options",
                           "prompt_cache_retention",
                           "reasoning_effort",
                           "response_format",
                           "safety_identifier",
                           "service_tier",
                           "store",
                           "tool_choice",
                           "tools",
                           "top_logprobs",
                           "verbosity",
                           "web_search_options"};
const Names kCompletionFields = {"best_of", "echo", "prompt", "suffix"};

Result<void> addMessage(const Json& message, OpenAiPrompt& prompt) {
  const Json& role = message["role"];
  const Json& calls = message["tool_calls"];
  if (!role.is(Kind::String)) {
    return fail("role must be a string");
  }
  if (role.text == "tool") {
    return prompt.addResult(message["tool_call_id"].text, message["content"]);
  }
  if (const auto answered = prompt.checkAllAnswered(); !answered) {
    return fail("role must be tool: " + answered.error());
  }
  for (const Json& call : calls.items) {
    prompt.expectResult(call["id"].text);
  }
  return prompt.addMessage(role.text, message["content"],
                           calls.items.empty() ? "" : calls.compact());
}

Result<void> renderChat(const Json& body, Request& request) {
  OpenAiPrompt prompt(body, request);
  if (auto added = prompt.addTools(); !added) {
    return added;
  }
  const Json& messages = body["messages"];
  if (!messages.is(Kind::Array) || messages.items.empty()) {
    return fail("messages must be an array of at least one message");
  }
  for (size_t i = 0; i < messages.items.size(); ++i) {
    if (const auto added = addMessage(messages.items[i], prompt); !added) {
      return fail(fmt::format("messages[{}].{}", i, added.error()));
    }
  }
  return prompt.finish();
}

Result<void> renderCompletion(const Json& body, Request& request) {
  const Json& given = body["prompt"];
  const bool batch_of_one =
      given.is(Kind::Array) && given.items.size() == 1 && !given.items[0].is(Kind::Number);
  const Json& prompt = batch_of_one ? given.items[0] : given;
  std::vector<Token>& tokens = request.job.prompt;
  if (prompt.is(Kind::String)) {
    appendTokens(prompt.text, tokens);
  } else if (prompt.is(Kind::Array)) {
    for (const Json& item : prompt.items) {
      const auto id = item.count();
      if (!id || *id > std::numeric_limits<Token>::max()) {
        return fail("prompt must be one prompt, and its token ids whole numbers below 2^32");
      }
      tokens.push_back(static_cast<Token>(*id));
    }
  }
  if (tokens.empty()) {
    return fail("prompt must be a string or an array of token ids, and not empty");
  }
  return planOpenAiCache(body, {}, request);
}

Result<void> readSwitches(const Json& body, Request& request) {
  const Json& stream_options = body["stream_options"];
  if (!stream_options.isNull() && !stream_options.is(Kind::Object)) {
    return fail("stream_options must be an object");
  }
  auto read =
      readSwitch(body["stream"], request.stream)
          .and_then(
              [&] { return readSwitch(stream_options["include_usage"], request.include_usage); })
          .and_then([&] { return readSwitch(body["return_token_ids"], request.return_token_ids); });
  if (!read) {
    return read;
  }
  // vLLM and OpenAI both refuse this, so a client that sends it should find out here.
  const bool has_options =
      request.model.hosted() ? stream_options.is(Kind::Object) : !stream_options.items.empty();
  if (has_options && !request.stream) {
    return fail("stream_options is allowed only when stream is true");
  }
  if (!body["n"].isNull() && body["n"].count() != 1U) {
    return fail("n must be 1");
  }
  return {};
}

Result<void> readToolChoice(const Json& body, Request& request) {
  const Json& choice = body["tool_choice"];
  const Json& allowed = choice["allowed_tools"];
  if (allowed["mode"].text == "required") {
    return forceTool(allowed["tools"], {}, request);
  }
  if (choice.text == "required" || choice["type"].text == "function") {
    return forceTool(body["tools"], choice["function"]["name"].text, request);
  }
  return {};
}

Result<void> readLimit(const Json& body, const Options& options, Request& request) {
  const Json& older = body["max_tokens"];
  const Json& newer = body["max_completion_tokens"];
  if (request.api == Api::Completions) {
    return readOutputLength(older, request.model.hosted() ? 0 : 1, options, request);
  }
  if (request.model.reasons && !older.isNull()) {
    return fail("max_tokens is not supported with this model; use max_completion_tokens");
  }
  return readOutputLength(newer.isNull() ? older : newer,
                          request.model.reasons ? kLeastReasoningOutput : 1, options, request);
}

} // namespace

Result<void> readOpenAiRequest(const Json& body, const Options& options, Request& request) {
  const bool chat = request.api == Api::Chat;
  const Names& own_fields = chat ? kChatFields : kCompletionFields;
  return (request.model.hosted() ? checkKnownFields(body, kSharedFields, own_fields)
                                 : Result<void>())
      .and_then([&] { return chat ? renderChat(body, request) : renderCompletion(body, request); })
      .and_then([&] { return readSwitches(body, request); })
      .and_then([&] { return chat ? readToolChoice(body, request) : Result<void>(); })
      .and_then([&] { return readLimit(body, options, request); });
}

} // namespace warmgate::sim
