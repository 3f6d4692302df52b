#include "config/base/text.h"
#include "router/protocol/translate/chat/chat.h"

namespace warmgate::router::translation::chat {
namespace {

class ChatRequestReader final : public RequestReader {
public:
  using RequestReader::RequestReader;

private:
  bool readSetting(const Json& member) override {
    const std::string& key = member.key;
    if (key == "max_tokens" || key == "max_completion_tokens") {
      readLimit(member);
    } else if (key == "stop") {
      readStops(member);
    } else if (key == "stream_options") {
      out().reply.streams_usage = member["include_usage"].isTrue();
    } else if (key == "tool_choice") {
      readChoice(member, member[member["type"].text]);
    } else if (key == "response_format") {
      readFormat(key, member["type"].text, member["json_schema"]);
    } else if (key == "reasoning_effort") {
      out().effort = member.text;
    } else {
      return isAmong(key, {"messages", "seed", "prediction", "verbosity"}) || isDefault(member);
    }
    return true;
  }

  // Libraries send these whether or not their user has set them.
  static bool isDefault(const Json& member) {
    const std::string& key = member.key;
    return (key == "n" && member.count() == 1) || (key == "logprobs" && !member.isTrue()) ||
           (isAmong(key, {"frequency_penalty", "presence_penalty", "top_logprobs"}) &&
            member.number() == 0) ||
           (key == "logit_bias" && member.items.empty()) ||
           (key == "modalities" && member.compact() == R"(["text"])");
  }

  void readPrompt(const Json& body) override {
    each(body, "tools", [this](const Json& tool) {
      const std::string& type = tool["type"].text;
      if (type != "function" && type != "custom") {
        refuseType(tool);
        return;
      }
      readTool(tool[type],
               {type == "custom" ? ClientTool::Kind::Custom : ClientTool::Kind::Function});
      if (const Marker marker = markerOf(tool); marker != Marker::None && !out().tools.empty()) {
        out().tools.back().marker = marker;
      }
    });
    each(body, "messages", [this](const Json& message) { readMessage(message); });
    if (form().api == Api::Messages) {
      checkLastTurn("messages");
    }
  }

  void readMessage(const Json& message) {
    const std::string& role = text(message, "role");
    if (!isAmong(role, {"system", "developer", "user", "assistant", "tool"})) {
      refuse("role", config::quote(role));
      return;
    }
    using enum Turn::Role;
    std::vector<Part>& parts = out()
                                   .turnFor(role == "user"        ? User
                                            : role == "assistant" ? Assistant
                                            : role == "tool"      ? Results
                                                                  : System)
                                   .parts;
    if (role == "tool") {
      parts.push_back({.kind = Part::Kind::Result, .id = text(message, "tool_call_id")});
    } else if (role == "assistant") {
      readReasoning(message, parts);
    }
    eachPart(message, "content", [&](const Json& part) {
      Content content = contentOf(part, role == "user" || role == "tool");
      role == "tool" ? parts.back().content.push_back(std::move(content))
                     : parts.push_back(Part::of(std::move(content)));
      parts.back().marker = std::max(parts.back().marker, markerOf(part));
    });
    if (role == "assistant") {
      readCalls(message, parts);
    }
    if (!parts.empty()) {
      parts.back().marker = std::max(parts.back().marker, markerOf(message));
    }
  }

  Content contentOf(const Json& part, bool may_attach) {
    const std::string& type = part["type"].text;
    if (type == "image_url" && may_attach) {
      const Json& image = part["image_url"];
      return attachment(Content::Kind::Image, image.text.empty() ? image["url"].text : image.text,
                        image["detail"].text);
    }
    if (type == "file" && may_attach) {
      const Json& file = part["file"];
      return attachment(Content::Kind::File, file["file_data"].text, file["filename"].text);
    }
    if (type != "text" && type != "refusal") {
      refuseType(part);
      return {};
    }
    return {.text = text(part, type)};
  }

  void readReasoning(const Json& message, std::vector<Part>& parts) {
    const size_t before = parts.size();
    each(message, "reasoning_details", [&](const Json& detail) {
      parts.push_back({.kind = Part::Kind::Reasoning,
                       .text = text(detail, "text"),
                       .seal = Seal::unwrap(detail["signature"].text, Seal::Kind::None)});
    });
    for (const std::string_view key : {"reasoning_content", "reasoning"}) {
      if (parts.size() == before && !message[key].text.empty()) {
        parts.push_back({.kind = Part::Kind::Reasoning, .text = text(message, key)});
      }
    }
  }

  void readCalls(const Json& message, std::vector<Part>& parts) {
    for (const std::string_view key : {"audio", "function_call"}) {
      if (!message[key].isNull()) {
        refuse(key);
      }
    }
    if (!message["refusal"].text.empty()) {
      parts.push_back(Part::of({.text = text(message, "refusal")}));
    }
    each(message, "tool_calls", [&](const Json& call) {
      const bool is_custom = call["type"].text == "custom";
      const Json& tool = call[is_custom ? "custom" : "function"];
      parts.push_back(
          {.kind = Part::Kind::Call,
           .text = is_custom ? argumentsOfInput(text(tool, "input")) : text(tool, "arguments"),
           .id = text(call, "id"),
           .name = ClientTool{.name = text(tool, "name")}.upstreamName()});
    });
  }
};

} // namespace

std::unique_ptr<RequestReader> requestReader(const Form& to) {
  return std::make_unique<ChatRequestReader>(to);
}

} // namespace warmgate::router::translation::chat
