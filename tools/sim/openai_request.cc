#include "tools/sim/openai_request.h"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "config/text.h"
#include "tools/sim/json.h"
#include "tools/sim/scheduler.h"

namespace warmgate::sim {
namespace {

using Kind = Json::Kind;
using Tokens = std::vector<Token>;

void openTurn(std::string_view role, Tokens& tokens) {
  tokens.push_back(kTurnStart);
  appendTokens(role, tokens);
  tokens.push_back(kRoleEnd);
}

void appendTurn(std::string_view role, std::string_view text, Tokens& tokens) {
  openTurn(role, tokens);
  appendTokens(text, tokens);
  tokens.push_back(kTurnEnd);
}

// Text parts are joined. Any other part, such as an image, counts as its JSON.
Result<std::string> contentText(const Json& content) {
  if (content.is(Kind::String) || content.is(Kind::Null)) {
    return content.text;
  }
  if (!content.is(Kind::Array)) {
    return fail("content must be a string or an array of parts");
  }
  std::string text;
  for (const Json& part : content.items) {
    if (!part["type"].is(Kind::String)) {
      return fail("content has a part without a type");
    }
    if (part["type"].text != "text") {
      text += part.compact();
    } else if (part["text"].is(Kind::String)) {
      text += part["text"].text;
    } else {
      return fail("content has a text part whose text is not a string");
    }
  }
  return text;
}

Result<void> appendMessage(const Json& message, Tokens& tokens) {
  if (!message["role"].is(Kind::String)) {
    return fail("role must be a string");
  }
  auto text = contentText(message["content"]);
  if (!text) {
    return fail(text.error());
  }
  if (const Json& calls = message["tool_calls"]; !calls.items.empty()) {
    *text += calls.compact();
  }
  appendTurn(message["role"].text, *text, tokens);
  return {};
}

Result<Tokens> renderChat(const Json& body) {
  const Json& tools = body["tools"];
  const Json& messages = body["messages"];
  if (!tools.is(Kind::Null) && !tools.is(Kind::Array)) {
    return fail("tools must be an array");
  }
  if (!messages.is(Kind::Array) || messages.items.empty()) {
    return fail("messages must be an array of at least one message");
  }
  Tokens tokens;
  if (!tools.items.empty()) {
    appendTurn("tools", tools.compact(), tokens);
  }
  for (size_t i = 0; i < messages.items.size(); ++i) {
    if (const auto appended = appendMessage(messages.items[i], tokens); !appended) {
      return fail(fmt::format("messages[{}].{}", i, appended.error()));
    }
  }
  openTurn("assistant", tokens);
  return tokens;
}

Result<Tokens> renderPrompt(const Json& given) {
  const bool batch_of_one =
      given.is(Kind::Array) && given.items.size() == 1 && !given.items[0].is(Kind::Number);
  const Json& prompt = batch_of_one ? given.items[0] : given;
  Tokens tokens;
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
  return tokens;
}

Result<void> readSwitches(const Json& body, OpenAiRequest& request) {
  const Json& stream_options = body["stream_options"];
  if (!stream_options.is(Kind::Null) && !stream_options.is(Kind::Object)) {
    return fail("stream_options must be an object");
  }
  for (const auto& [value, on] :
       {std::pair(&body["stream"], &request.stream),
        std::pair(&stream_options["include_usage"], &request.include_usage),
        std::pair(&body["return_token_ids"], &request.return_token_ids)}) {
    if (!value->is(Kind::Null) && !value->is(Kind::Bool)) {
      return fail(value->key + " must be true or false");
    }
    *on = value->text == "true";
  }
  // vLLM and OpenAI both refuse this, so a client that sends it should find out here.
  if (!stream_options.items.empty() && !request.stream) {
    return fail("stream_options is allowed only when stream is true");
  }
  if (!body["n"].is(Kind::Null) && body["n"].count() != 1U) {
    return fail("n must be 1");
  }
  return {};
}

Result<void> readOutputLength(const Json& body, const Options& options, OpenAiRequest& request) {
  const Json& newer = body["max_completion_tokens"];
  const Json& limit =
      request.api == Api::Chat && !newer.is(Kind::Null) ? newer : body["max_tokens"];
  const bool limited = !limit.is(Kind::Null);
  const uint64_t needed = limited ? limit.count().value_or(0) : 1;
  if (needed == 0) {
    return fail(limit.key + " must be a whole number, at least 1");
  }
  const size_t context = contextLimit(options);
  const size_t prompt_tokens = request.job.prompt.size();
  const size_t room = context - std::min(context, prompt_tokens);
  if (needed > room) {
    return fail(fmt::format("the context holds {} tokens, but the prompt has {} and the output "
                            "needs {} more",
                            context, prompt_tokens, needed));
  }
  request.job.output_tokens = limited ? needed : std::min(options.output_tokens, room);
  request.ends_at_limit = limited || room < options.output_tokens;
  return {};
}

Result<OpenAiRequest> readFields(Api api, const Json& body, const Options& options) {
  auto prompt = api == Api::Chat ? renderChat(body) : renderPrompt(body["prompt"]);
  if (!prompt) {
    return fail(prompt.error());
  }
  OpenAiRequest request{.api = api};
  request.job.prompt = std::move(*prompt);
  if (const Json& salt = body["cache_salt"]; !salt.is(Kind::Null)) {
    request.job.salt = std::hash<std::string>()(salt.compact());
  }
  if (const auto read = readSwitches(body, request); !read) {
    return fail(read.error());
  }
  if (const auto read = readOutputLength(body, options, request); !read) {
    return fail(read.error());
  }
  return request;
}

} // namespace

Result<OpenAiRequest, ApiError> readOpenAiRequest(Api api, std::string_view body,
                                                  const Options& options) {
  const auto json = Json::parse(body);
  if (!json) {
    return fail(ApiError{400, json.error()});
  }
  const Json& model = (*json)["model"];
  if (!model.is(Kind::String)) {
    return fail(ApiError{400, "the body must be a JSON object whose model is a string"});
  }
  if (model.text != options.model) {
    return fail(
        ApiError{404, fmt::format("there is no model {}; this engine serves {}",
                                  config::quote(model.text), config::quote(options.model))});
  }
  auto request = readFields(api, *json, options);
  if (!request) {
    return fail(ApiError{400, request.error()});
  }
  return std::move(*request);
}

} // namespace warmgate::sim
