#include <algorithm>

#include <fmt/format.h>

#include "router/protocol/translate/responses/responses.h"

namespace warmgate::router::translation::responses {
namespace {

constexpr size_t kLongestId = 64;
constexpr uint64_t kLeastOutputTokens = 16; // That OpenAI takes.

void writeInput(JsonWriter& json, const Content& content) {
  if (content.kind == Content::Kind::Text) {
    json.text("type", "input_text");
    json.text("text", content.text);
  } else if (content.kind == Content::Kind::Image) {
    json.text("type", "input_image");
    json.text("image_url", content.text);
    json.text("detail", content.note == "low" || content.note == "high" ? content.note : "auto");
  } else if (content.text.starts_with("data:")) {
    json.text("type", "input_file");
    json.text("filename", content.note.empty() ? "document.pdf" : content.note);
    json.text("file_data", content.text);
  } else {
    json.text("type", "input_file");
    json.text("file_url", content.text);
  }
}

// OpenAI takes back only what it has sealed, and an engine only the text.
void writeReasoning(JsonWriter& json, const Part& part, size_t turn) {
  const bool is_sealed = part.seal.kind == Seal::Kind::Encrypted;
  json.text("type", "reasoning");
  if (is_sealed) {
    json.text("encrypted_content", part.seal.value);
  } else {
    json.text("id", fmt::format("rs_{}", turn));
    json.raw("summary", "[]");
  }
  json.list(is_sealed ? "summary" : "content", std::span(&part.text, part.text.empty() ? 0 : 1),
            [&](const std::string& text) {
              json.text("type", is_sealed ? "summary_text" : "reasoning_text");
              json.text("text", text);
            });
}

void writeItem(JsonWriter& json, const Part& part, size_t turn) {
  if (part.kind == Part::Kind::Reasoning) {
    writeReasoning(json, part, turn);
  } else if (part.kind == Part::Kind::Call) {
    json.text("type", "function_call");
    json.text("call_id", part.id);
    json.text("name", part.name);
    json.text("arguments", asObject(part.text));
  } else if (part.kind == Part::Kind::Result) {
    json.text("type", "function_call_output");
    json.text("call_id", part.id);
    std::vector<Content> output = {{.text = resultText(part)}};
    std::ranges::copy_if(part.content, std::back_inserter(output),
                         [](const Content& next) { return next.kind != Content::Kind::Text; });
    output.size() == 1
        ? json.text("output", output.front().text)
        : json.list("output", output, [&](const Content& next) { writeInput(json, next); });
  } else {
    json.text("role", "assistant");
    json.text("content", textOf(part.content));
  }
}

void writeItems(JsonWriter& json, const Conversation& conversation, const Form& form) {
  const size_t leading = conversation.leadingSystemTurns();
  const auto write_part = [&json](const Part& part) { writeInput(json, part.content.front()); };
  if (leading > 0) {
    std::vector<Content> system;
    for (const Turn& turn : std::span(conversation.turns).first(leading)) {
      std::ranges::transform(turn.parts, std::back_inserter(system),
                             [](const Part& part) { return part.content.front(); });
    }
    json.item([&] {
      json.text("role", "system");
      json.text("content", textOf(system));
    });
  }
  for (size_t at = leading; at < conversation.turns.size(); ++at) {
    const Turn& turn = conversation.turns[at];
    if (turn.role == Turn::Role::User || turn.role == Turn::Role::System) {
      json.item([&] {
        // An engine's chat template would refuse a late system turn, or move it to the top.
        json.text("role", turn.role == Turn::Role::System && form.is_hosted ? "system" : "user");
        json.list("content", turn.parts, write_part);
      });
      continue;
    }
    for (const Part& part : turn.parts) {
      if (part.kind != Part::Kind::Reasoning || part.seal.kind == Seal::Kind::Encrypted ||
          (!form.is_hosted && !part.text.empty())) {
        json.item([&] { writeItem(json, part, at); });
      }
    }
  }
}

void writeTools(JsonWriter& json, const Conversation& conversation) {
  json.list("tools", conversation.tools, [&](const Tool& tool) {
    json.text("type", "function");
    writeFunction(json, tool);
    json.boolean("strict", tool.is_strict); // In this API alone, it is on unless it is given.
  });
  writeToolChoice(json, conversation, [&json](std::string_view name) { json.text("name", name); });
}

} // namespace

std::string writeRequest(Conversation& conversation, const Form& form) {
  if (form.is_hosted) {
    conversation.fitIds(kLongestId);
  }
  JsonWriter json;
  json.text("model", conversation.reply.model);
  if (!conversation.tools.empty()) {
    writeTools(json, conversation);
  }
  json.array("input", [&] { writeItems(json, conversation, form); });
  if (const std::optional<OutputFormat>& format = conversation.format) {
    json.object("text", [&] {
      json.object("format", [&] {
        json.text("type", format->schema.empty() ? "json_object" : "json_schema");
        if (!format->schema.empty()) {
          writeSchema(json, *format);
        }
      });
    });
  }
  if (const std::optional<uint64_t> limit = conversation.max_output_tokens) {
    json.raw("max_output_tokens",
             std::to_string(std::max<uint64_t>(*limit, form.is_hosted ? kLeastOutputTokens : 0)));
  }
  if (form.takes_effort && !conversation.effort.empty()) {
    json.object("reasoning", [&] { json.text("effort", conversation.commonEffort()); });
  }
  if (form.takes_effort && form.is_hosted) {
    json.raw("include", R"(["reasoning.encrypted_content"])");
  }
  json.boolean("store", false); // The client has no way to name what would be stored.
  writeCommonSettings(json, conversation);
  return json.finish();
}

} // namespace warmgate::router::translation::responses
