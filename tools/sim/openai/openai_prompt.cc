#include "tools/sim/openai/openai_prompt.h"

#include <fmt/core.h>

#include "config/base/text.h"
#include "tools/sim/api/fields.h"

namespace warmgate::sim {
namespace {

using Kind = Json::Kind;

constexpr std::string_view kMarker = "prompt_cache_breakpoint";

// Each API refuses the other's text parts, and Responses tells the assistant's from the rest.
std::string_view textTypeFor(Api api, std::string_view role) {
  if (api == Api::Chat) {
    return "text";
  }
  return role == "assistant" ? "output_text" : "input_text";
}

bool lacksTheWordJson(const Json& body) {
  if (body["response_format"]["type"].text != "json_object" &&
      body["text"]["format"]["type"].text != "json_object") {
    return false;
  }
  const std::string said = config::lowerCase(body["messages"].compact() + body["input"].compact());
  return said.find("json") == std::string::npos;
}

} // namespace

OpenAiPrompt::OpenAiPrompt(const Json& body, Request& request) : body_(body), request_(request) {
  prompt_.keyOn(openAiCacheScope(body, request));
}

Result<void> OpenAiPrompt::addTools() {
  const Json& tools = body_["tools"];
  if (!tools.isNull() && !tools.is(Kind::Array)) {
    return fail("tools must be an array");
  }
  if (!tools.items.empty()) {
    addPlainTurn("tools", tools.compact());
  }
  return {};
}

void OpenAiPrompt::addPlainTurn(std::string_view role, std::string_view text) {
  prompt_.openTurn(role);
  prompt_.append(text);
  only_developers_yet_ = only_developers_yet_ && role != "assistant";
  after_result_ = false;
}

Result<void> OpenAiPrompt::addMessage(std::string_view role, const Json& content,
                                      std::string_view calls) {
  if (!content.is(Kind::String) && !content.isNull() && !content.is(Kind::Array)) {
    return fail("content must be a string or an array of parts");
  }
  prompt_.openTurn(role);
  std::string pending = content.text;
  for (const Json& part : content.items) {
    if (auto added = addPart(role, part, pending); !added) {
      return added;
    }
  }
  prompt_.append(pending.append(calls));
  noteEnd(role);
  return {};
}

// Any part other than text, such as an image, counts as its JSON. Parts are joined, except for a
// model whose prefixes can end between them.
Result<void> OpenAiPrompt::addPart(std::string_view role, const Json& part, std::string& pending) {
  const std::string& type = part["type"].text;
  const bool hosted = request_.model.hosted();
  if (!part["type"].is(Kind::String)) {
    return fail("content has a part without a type");
  }
  if (!isOneOf(type, {"text", "input_text", "output_text"})) {
    pending += part.without(kMarker).compact();
  } else if (!part["text"].is(Kind::String)) {
    return fail("content has a text part whose text is not a string");
  } else if (const auto wanted = textTypeFor(request_.api, role); hosted && type != wanted) {
    return fail(fmt::format("content has a part of type {} where {} belongs", type, wanted));
  } else {
    pending += part["text"].text;
  }
  if (request_.model.caching == Caching::Breakpoints) {
    prompt_.append(pending);
    pending.clear();
    prompt_.endBlock();
  }
  if (const Json& marker = part[kMarker]; hosted && !marker.isNull()) {
    if (marker["mode"].text != "explicit" || type == "output_text" || type == "refusal") {
      return fail("content has a prompt_cache_breakpoint that is not explicit, or is on output");
    }
    boundaries_.marked.push_back(prompt_.endBlock());
  }
  return {};
}

// Of the opening developer messages, and of a run of tool results, only the last is eligible.
void OpenAiPrompt::noteEnd(std::string_view role) {
  const Prefix end = prompt_.endBlock();
  std::vector<Prefix>& ends = boundaries_.message_ends;
  const bool is_result = role == "tool";
  only_developers_yet_ = only_developers_yet_ && isOneOf(role, {"developer", "system"});
  if (only_developers_yet_) {
    ends = {end};
    boundaries_.first_ends_developer_block = true;
  } else if (is_result && after_result_) {
    ends.back() = end;
  } else if (is_result || role == "user") {
    ends.push_back(end);
  }
  after_result_ = is_result;
}

Result<void> OpenAiPrompt::addResult(std::string_view call_id, const Json& content) {
  if (unanswered_.erase(call_id) == 0 && request_.model.hosted()) {
    return fail(fmt::format("call id {} answers no tool call before it", config::quote(call_id)));
  }
  return addMessage("tool", content);
}

Result<void> OpenAiPrompt::checkAllAnswered() const {
  if (request_.model.hosted() && !unanswered_.empty()) {
    return fail(fmt::format("tool call {} is not followed by its output",
                            config::quote(*unanswered_.begin())));
  }
  return {};
}

Result<void> OpenAiPrompt::finish() {
  if (request_.model.hosted() && lacksTheWordJson(body_)) {
    return fail("the messages must contain the word 'json' to use the format json_object");
  }
  request_.job.prompt = prompt_.finish();
  return checkAllAnswered().and_then([&] { return planOpenAiCache(body_, boundaries_, request_); });
}

} // namespace warmgate::sim
