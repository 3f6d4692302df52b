#include <fmt/format.h>

#include "config/base/text.h"
#include "router/protocol/translate/responses/responses.h"

namespace warmgate::router::translation::responses {
namespace {

const ClientTool kSearch{ClientTool::Kind::Search, "tool_search"};

class ResponsesRequestReader final : public RequestReader {
public:
  using RequestReader::RequestReader;

private:
  bool readSetting(const Json& member) override {
    const std::string& key = member.key;
    if (key == "max_output_tokens") {
      readLimit(member);
    } else if (key == "tool_choice") {
      readChoice(member, member);
    } else if (key == "text" && !member["format"].isNull()) {
      readFormat("text.format", member["format"]["type"].text, member["format"]);
    } else if (key == "reasoning") {
      out().effort = member["effort"].text;
    } else if (key == "include") {
      return !config::contains(member.compact(), "logprobs");
    } else {
      // `max_tool_calls` limits only server-side tools.
      return isAmong(key, {"input", "instructions", "text", "stream_options", "client_metadata",
                           "max_tool_calls"}) ||
             (key == "background" && !member.isTrue()) ||
             (key == "truncation" && member.text == "disabled") ||
             (key == "top_logprobs" && member.count() == 0);
    }
    return true;
  }

  void readPrompt(const Json& body) override {
    readTools(body);
    if (!body["instructions"].isNull()) {
      out().turnFor(Turn::Role::System).parts = {Part::of({.text = text(body, "instructions")})};
    }
    if (body["input"].is(Json::Kind::String)) {
      out().turnFor(Turn::Role::User).parts = {Part::of({.text = body["input"].text})};
    } else {
      each(body, "input", [this](const Json& item) { readItem(item); });
    }
    if (form().api == Api::Messages) {
      checkLastTurn("input");
    }
    for (const auto& [key, usual] : {std::pair("tools", "[]"), std::pair("tool_choice", "\"auto\""),
                                     std::pair("parallel_tool_calls", "true")}) {
      out().reply.echoes.emplace_back(key, body[key].isNull() ? usual : body[key].compact());
    }
  }

  void readTools(const Json& holder) {
    each(holder, "tools", [this](const Json& tool) {
      if (tool["type"].text == "namespace") {
        // A namespace has no place of its own for its description, so its first tool has it.
        std::string preface = text(tool, "description");
        preface += preface.empty() ? "" : "\n\n";
        each(tool, "tools", [&](const Json& inner) {
          readDefinition(inner, text(tool, "name"), std::exchange(preface, {}));
        });
      } else {
        readDefinition(tool, "", "");
      }
    });
  }

  void readDefinition(const Json& tool, const std::string& in_namespace, std::string_view preface) {
    using enum ClientTool::Kind;
    const std::string& type = tool["type"].text;
    if (type == "function" || type == "custom") {
      readTool(tool, {type == "custom" ? Custom : Function, "", in_namespace}, preface);
    } else if (type == "tool_search" && tool["execution"].text == "client") {
      readTool(tool, kSearch);
    } else {
      refuseType(tool);
    }
  }

  void readItem(const Json& item) {
    const std::string& type = item["type"].text;
    if (type == "message" || (type.empty() && !item["role"].isNull())) {
      readMessage(item);
    } else if (type == "reasoning") {
      readReasoning(item);
    } else if (isAmong(type, {"function_call", "custom_tool_call", "tool_search_call"})) {
      readCall(item);
    } else if (isAmong(type,
                       {"function_call_output", "custom_tool_call_output", "tool_search_output"})) {
      readResult(item);
    } else if (type == "additional_tools") {
      readTools(item);
    } else {
      refuseType(item);
    }
  }

  void readMessage(const Json& item) {
    using enum Turn::Role;
    const std::string& role = text(item, "role");
    if (!isAmong(role, {"system", "developer", "user", "assistant"})) {
      refuse("role", config::quote(role));
    }
    Turn& turn = out().turnFor(role == "user" ? User : role == "assistant" ? Assistant : System);
    eachPart(item, "content", [&](const Json& part) {
      turn.parts.emplace_back(Part::of(contentOf(part, role == "user"))).marker = markerOf(part);
    });
  }

  Content contentOf(const Json& part, bool may_attach) {
    const std::string& type = part["type"].text;
    if (type == "input_image" && may_attach) {
      return attachment(Content::Kind::Image, text(part, "image_url"), part["detail"].text);
    }
    if (type == "input_file" && may_attach) {
      return attachment(Content::Kind::File,
                        text(part, part["file_url"].isNull() ? "file_data" : "file_url"),
                        part["filename"].text);
    }
    if (!isAmong(type, {"input_text", "output_text", "text", "refusal"})) {
      refuseType(part);
    }
    return {.text = text(part, type == "refusal" ? "refusal" : "text")};
  }

  void readReasoning(const Json& item) {
    Part reasoning{.kind = Part::Kind::Reasoning,
                   .seal = Seal::unwrap(item["encrypted_content"].text, Seal::Kind::Encrypted)};
    each(item, item["content"].items.empty() ? "summary" : "content",
         [&](const Json& part) { reasoning.text += text(part, "text"); });
    out().turnFor(Turn::Role::Assistant).parts.push_back(std::move(reasoning));
  }

  void readCall(const Json& item) {
    const std::string& type = item["type"].text;
    const ClientTool tool{.name = text(item, "name"), .in_namespace = text(item, "namespace")};
    Part call{.kind = Part::Kind::Call,
              .id = text(item, "call_id"),
              .name = (type == "tool_search_call" ? kSearch : tool).upstreamName()};
    call.text = type == "function_call"      ? text(item, "arguments")
                : type == "custom_tool_call" ? argumentsOfInput(text(item, "input"))
                                             : item["arguments"].compact();
    out().turnFor(Turn::Role::Assistant).parts.push_back(std::move(call));
  }

  void readResult(const Json& item) {
    Part result{.kind = Part::Kind::Result, .id = text(item, "call_id")};
    eachPart(item, "output", [&](const Json& part) {
      result.content.push_back(contentOf(part, true));
      result.marker = std::max(result.marker, markerOf(part));
    });
    if (item["type"].text == "tool_search_output") {
      const size_t known = out().tools.size();
      readTools(item);
      std::string found = "Further tools that can now be called:";
      for (const Tool& tool : std::span(out().tools).subspan(known)) {
        found += " " + tool.name;
      }
      result.content.push_back({.text = found + (out().tools.size() == known ? " none" : "")});
    }
    out().turnFor(Turn::Role::Results).parts.push_back(std::move(result));
  }
};

} // namespace

std::unique_ptr<RequestReader> requestReader(const Form& to) {
  return std::make_unique<ResponsesRequestReader>(to);
}

} // namespace warmgate::router::translation::responses
