#include <fmt/format.h>

#include "config/base/text.h"
#include "router/protocol/attribution.h"
#include "router/protocol/translate/messages/messages.h"

namespace warmgate::router::translation::messages {
namespace {

std::string upstreamIdOf(std::string_view id) {
  std::string_view hex = id;
  if (!config::takePrefix(hex, kHexIdPrefix)) {
    return std::string(id);
  }
  std::string decoded;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    decoded += static_cast<char>(config::parseNumber<uint8_t>(hex.substr(0, 2), 16).value_or('_'));
  }
  return decoded;
}

std::string_view effortOfBudget(uint64_t tokens) {
  return tokens < 4096 ? "low" : tokens < 16'384 ? "medium" : "high";
}

class MessagesRequestReader final : public RequestReader {
public:
  using RequestReader::RequestReader;

private:
  bool readSetting(const Json& member) override {
    const std::string& key = member.key;
    if (key == "max_tokens") {
      readLimit(member);
    } else if (key == "stop_sequences") {
      readStops(member);
    } else if (key == "tool_choice") {
      readToolChoice(member);
    } else if (key == "output_config") {
      readOutputConfig(member);
    } else if (key == "thinking") {
      const std::optional<uint64_t> budget = member["budget_tokens"].count();
      out().effort = out().effort.empty() && budget ? effortOfBudget(*budget) : out().effort;
    } else if (key == "context_management") {
      // Chat templates drop old reasoning by rules of their own.
      return std::ranges::all_of(member["edits"].items, [](const Json& edit) {
        return edit["type"].text.starts_with("clear_thinking");
      });
    } else {
      return isAmong(key, {"messages", "system", "speed", "diagnostics"});
    }
    return true;
  }

  void readToolChoice(const Json& choice) {
    using enum ToolChoice::Kind;
    const std::string& type = choice["type"].text;
    if (!isAmong(type, {"auto", "any", "tool", "none"})) {
      refuse(choice.key);
    }
    out().tool_choice = {type == "auto"   ? Auto
                         : type == "any"  ? Required
                         : type == "tool" ? Named
                                          : None,
                         ClientTool{.name = choice["name"].text}.upstreamName()};
    out().calls_one_at_a_time = choice["disable_parallel_tool_use"].isTrue();
  }

  void readOutputConfig(const Json& settings) {
    for (const Json& member : settings.items) {
      if (member.key == "effort" && !member.isNull()) {
        out().effort = member.text;
      } else if (member.key == "format" && !member.isNull()) {
        readFormat("output_config.format", member["type"].text, member);
        if (std::optional<OutputFormat>& format = out().format) {
          format->is_strict = !form().is_hosted; // OpenAI's strict mode takes fewer schemas.
        }
      } else if (!member.isNull()) {
        refuse("output_config", "with " + config::quote(member.key));
      }
    }
  }

  void readPrompt(const Json& body) override {
    each(body, "tools", [this](const Json& tool) { readDefinition(tool); });
    eachPart(body, "system", [this](const Json& block) {
      if (!out().turns.empty() || !isAttribution(block["text"].text, "\n")) {
        readBlock(block, Turn::Role::System, out().turnFor(Turn::Role::System).parts);
      }
    });
    each(body, "messages", [this](const Json& message) { readMessage(message); });
    checkLastTurn("messages");
  }

  // Anthropic's own tools have a type, and a schema that only Anthropic knows.
  void readDefinition(const Json& tool) {
    if (!tool["type"].isNull() && tool["type"].text != "custom") {
      refuseType(tool);
    } else if (!tool["input_schema"].is(Json::Kind::Object)) {
      refuse("input_schema", "missing");
    } else {
      const Json& examples = tool["input_examples"];
      addTool({.name = text(tool, "name")},
              {.description = text(tool, "description") +
                              (examples.isNull() ? "" : "\n\nExamples: " + examples.compact()),
               .schema = tool["input_schema"].compact(),
               .is_strict = tool["strict"].isTrue()});
    }
  }

  void readMessage(const Json& message) {
    using enum Turn::Role;
    const std::string& name = text(message, "role");
    if (!isAmong(name, {"user", "assistant", "system"})) {
      refuse("role", config::quote(name));
    }
    const Turn::Role role = name == "user" ? User : name == "assistant" ? Assistant : System;
    std::vector<Part> parts;
    eachPart(message, "content", [&](const Json& block) {
      if (block["type"].text == "tool_result" && role == User) {
        out().turnFor(Results).parts.push_back(resultOf(block));
      } else {
        readBlock(block, role, parts);
      }
    });
    if (!parts.empty()) {
      std::ranges::move(parts, std::back_inserter(out().turnFor(role).parts));
    }
  }

  Part resultOf(const Json& block) {
    Part result{.kind = Part::Kind::Result,
                .id = upstreamIdOf(text(block, "tool_use_id")),
                .is_error = block["is_error"].isTrue()};
    eachPart(block, "content",
             [&](const Json& inner) { result.content.push_back(contentOf(inner, true)); });
    return result;
  }

  void readBlock(const Json& block, Turn::Role role, std::vector<Part>& parts) {
    const std::string& type = block["type"].text;
    if (role != Turn::Role::Assistant || type == "text") {
      parts.push_back(Part::of(contentOf(block, role == Turn::Role::User)));
    } else if (type == "thinking") {
      parts.push_back({.kind = Part::Kind::Reasoning,
                       .text = text(block, "thinking"),
                       .seal = Seal::unwrap(block["signature"].text, Seal::Kind::Signature)});
    } else if (type == "tool_use") {
      parts.push_back({.kind = Part::Kind::Call,
                       .text = block["input"].compact(),
                       .id = upstreamIdOf(text(block, "id")),
                       .name = ClientTool{.name = text(block, "name")}.upstreamName()});
    } else if (type != "redacted_thinking") { // Only Anthropic can read that.
      refuseType(block);
    }
  }

  Content contentOf(const Json& block, bool may_attach) {
    const std::string& type = block["type"].text;
    if (may_attach && (type == "image" || type == "document")) {
      return attachmentOf(block);
    }
    if (type == "tool_reference") {
      return {.text = fmt::format("The tool {} can be called.", text(block, "tool_name"))};
    }
    if (type == "tool_addition" || type == "tool_removal") {
      const Json& tool = block["tool"];
      if (!tool["definition"].isNull()) {
        readDefinition(tool["definition"]);
      }
      return {.text = fmt::format("The tool {}{} can {}be called.", tool["name"].text,
                                  tool["definition"]["name"].text,
                                  type == "tool_removal" ? "no longer " : "")};
    }
    if (type != "text") {
      refuseType(block);
    }
    return {.text = text(block, "text")};
  }

  Content attachmentOf(const Json& block) {
    const Json& source = block["source"];
    const std::string& type = source["type"].text;
    if (block["citations"]["enabled"].isTrue()) {
      refuse("citations");
    } else if (type == "content") {
      refuse("source", "a list of blocks");
    } else if (type == "text") {
      const std::string about =
          textOf({{{.text = block["title"].text}, {.text = block["context"].text}}});
      return {.text = textOf({{{.text = about}, {.text = source["data"].text}}})};
    }
    return attachment(block["type"].text == "image" ? Content::Kind::Image : Content::Kind::File,
                      type == "base64" ? fmt::format("data:{};base64,{}", source["media_type"].text,
                                                     source["data"].text)
                                       : source["url"].text,
                      block["title"].text);
  }
};

} // namespace

std::unique_ptr<RequestReader> requestReader(const Form& to) {
  return std::make_unique<MessagesRequestReader>(to);
}

} // namespace warmgate::router::translation::messages
