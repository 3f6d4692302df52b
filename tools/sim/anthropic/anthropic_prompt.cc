#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/base/text.h"
#include "tools/sim/anthropic/anthropic.h"
#include "tools/sim/anthropic/anthropic_cache.h"
#include "tools/sim/api/fields.h"
#include "tools/sim/api/prompt.h"

namespace warmgate::sim {
namespace {

using Kind = Json::Kind;

constexpr std::string_view kMarker = "cache_control";
constexpr std::string_view kAttribution = "x-anthropic-billing-header:";

// A string stands for one text block.
std::span<const Json> blocksOf(const Json& content) {
  if (content.is(Kind::String)) {
    return {&content, content.text.empty() ? 0U : 1U};
  }
  return content.items;
}

std::string_view typeOf(const Json& block) {
  return block.is(Kind::String) ? "text" : std::string_view(block["type"].text);
}

const Json& textIn(const Json& block) {
  return block.is(Kind::String) ? block : block["text"];
}

bool isContent(const Json& content) {
  return content.is(Kind::String) || content.is(Kind::Array);
}

bool anyBlock(const Json& parent, bool (*matches)(const Json&)) {
  return std::ranges::any_of(parent.items, [matches](const Json& child) {
    return matches(child) || anyBlock(child["content"], matches);
  });
}

class Renderer {
public:
  Renderer(const Json& body, Request& request)
      : body_(body), request_(request), hosted_(request.model.hosted()) {}

  Result<void> render() {
    prompt_.keyOn(request_.caller.credential);
    prompt_.keyOn(request_.model_name);
    return addTools()
        .and_then([&] { return addSystem(); })
        .and_then([&] { return addMessages(); })
        .and_then([&] { return finish(); });
  }

private:
  void keyOnThinking() {
    prompt_.keyOn(body_["thinking"].compact());
    prompt_.keyOn(body_["output_config"]["effort"].text);
  }

  Result<void> addTools() {
    if (request_.model.thinking_keys_everything) {
      keyOnThinking();
    }
    const Json& tools = body_["tools"];
    if (!tools.isNull() && !tools.is(Kind::Array)) {
      return fail("tools must be an array");
    }
    if (!tools.items.empty()) {
      prompt_.openTurn("tools");
    }
    for (const Json& tool : tools.items) {
      prompt_.append(tool.without(kMarker).compact());
      ++position_;
      endBlock(tool);
    }
    return {};
  }

  Result<void> addSystem() {
    const bool cites = anyBlock(body_["messages"], [](const Json& block) {
      return block["citations"]["enabled"].text == "true";
    });
    prompt_.keyOn(cites ? "citations" : "");
    prompt_.keyOn(body_["speed"].text == "fast" ? "fast" : "");
    prompt_.keyOn(body_["output_config"]["format"].compact());
    const Json& system = body_["system"];
    if (!system.isNull() && !isContent(system)) {
      return fail("system must be a string or an array of text blocks");
    }
    auto blocks = blocksOf(system);
    if (hosted_ && !blocks.empty() && textIn(blocks[0]).text.starts_with(kAttribution)) {
      blocks = blocks.subspan(1);
    }
    if (!blocks.empty()) {
      prompt_.openTurn("system");
    }
    for (const Json& block : blocks) {
      if (typeOf(block) != "text") {
        return fail("system must be a string or an array of text blocks");
      }
      ++position_;
      if (const auto added = addLeaf(block); !added) {
        return fail("system: " + added.error());
      }
    }
    return {};
  }

  Result<void> addMessages() {
    const Json& messages = body_["messages"];
    const Json& choice = body_["tool_choice"];
    const bool has_images =
        anyBlock(messages, [](const Json& block) { return block["type"].text == "image"; });
    keyOnThinking();
    prompt_.keyOn(choice.isNull() ? R"({"type":"auto"})" : choice.compact());
    prompt_.keyOn(has_images ? "images" : "");
    if (!messages.is(Kind::Array) || messages.items.empty()) {
      return fail("messages must be an array of at least one message");
    }
    for (size_t i = 0; i < messages.items.size(); ++i) {
      if (const auto added = addMessage(messages.items[i], i + 1 == messages.items.size());
          !added) {
        return fail(fmt::format("messages.{}: {}", i, added.error()));
      }
    }
    return checkAllAnswered();
  }

  Result<void> addMessage(const Json& message, bool last) {
    const std::string_view role = message["role"].text;
    const Json& content = message["content"];
    if (!isOneOf(role, {"user", "assistant", "system"})) {
      return fail("role must be user, assistant or system");
    }
    if (hosted_ && role == "system" && role_.empty()) {
      return fail("the first system prompt belongs in the top-level system field");
    }
    if (!isContent(content)) {
      return fail("content must be a string or an array of blocks");
    }
    if (hosted_ && blocksOf(content).empty() && !(last && role == "assistant")) {
      return fail("content must not be empty, except in a final assistant message");
    }
    // Consecutive messages of one role are one turn.
    if (role != role_) {
      if (auto answered = role == "user" ? Result<void>() : checkAllAnswered(); !answered) {
        return answered;
      }
      prompt_.openTurn(role);
      role_ = role;
      previous_type_ = {};
    }
    for (const Json& block : blocksOf(content)) {
      if (auto added = addBlock(block); !added) {
        return added;
      }
    }
    return {};
  }

  Result<void> addBlock(const Json& block) {
    const std::string_view type = typeOf(block);
    // A run of parallel calls, or of their results, takes one place in the lookback.
    if (type != previous_type_ || !isOneOf(type, {"tool_use", "tool_result"})) {
      ++position_;
    }
    previous_type_ = type;
    if (type == "tool_result") {
      return addToolResult(block);
    }
    if (auto answered = role_ == "user" ? checkAllAnswered() : Result<void>(); !answered) {
      return answered;
    }
    if (type == "tool_use") {
      unanswered_.insert(block["id"].text);
    }
    return addLeaf(block);
  }

  Result<void> addToolResult(const Json& block) {
    const std::string& id = block["tool_use_id"].text;
    if (hosted_ && (role_ != "user" || unanswered_.erase(id) == 0)) {
      return fail(
          fmt::format("tool_result {} has no tool_use in the previous message", config::quote(id)));
    }
    prompt_.append(id);
    prompt_.append(block["is_error"].text == "true" ? "failed" : "gave");
    const Json& content = block["content"];
    if (content.is(Kind::String)) {
      prompt_.append(content.text);
    }
    for (const Json& nested : content.items) {
      if (auto added = addLeaf(nested); !added) {
        return added;
      }
    }
    endBlock(block);
    return {};
  }

  Result<void> addLeaf(const Json& block) {
    const std::string_view type = typeOf(block);
    const Json& text = textIn(block);
    if (type.empty() || (type == "text" && !text.is(Kind::String))) {
      return fail("a block needs a type, and a text block its text");
    }
    if (hosted_ && type == "text" && text.text.find_first_not_of(" \t\r\n") == std::string::npos) {
      return fail("text content blocks must contain non-whitespace text");
    }
    if (hosted_ && !block["prompt_cache_breakpoint"].isNull()) {
      return fail(unknownField("prompt_cache_breakpoint"));
    }
    if (type == "text") {
      prompt_.append(text.text);
    } else {
      prompt_.append(block.without(kMarker).compact());
    }
    endBlock(block);
    return {};
  }

  void endBlock(const Json& block) {
    blocks_.push_back({.prefix = prompt_.endBlock(),
                       .position = position_,
                       .marker = &block[kMarker],
                       .cacheable = !isOneOf(typeOf(block), {"thinking", "redacted_thinking"})});
  }

  Result<void> checkAllAnswered() const {
    if (hosted_ && !unanswered_.empty()) {
      return fail(fmt::format("tool_use {} has no tool_result immediately after it",
                              config::quote(*unanswered_.begin())));
    }
    return {};
  }

  Result<void> finish() {
    request_.job.prompt = prompt_.finish();
    if (!hosted_) {
      return {};
    }
    return planAnthropicCache(blocks_, body_[kMarker], request_.model).map([&](CachePlan plan) {
      request_.job.cache_plan = std::move(plan);
    });
  }

  const Json& body_;
  Request& request_;
  bool hosted_;
  Prompt prompt_;
  std::vector<AnthropicBlock> blocks_;
  size_t position_ = 0;
  std::string_view role_;
  std::string_view previous_type_;
  std::set<std::string_view> unanswered_; // The ids of tool_use blocks.
};

} // namespace

Result<void> renderMessages(const Json& body, Request& request) {
  return Renderer(body, request).render();
}

} // namespace warmgate::sim
