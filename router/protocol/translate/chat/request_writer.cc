#include <algorithm>

#include "router/protocol/translate/chat/chat.h"

namespace warmgate::router::translation::chat {
namespace {

constexpr size_t kLongestId = 40;

bool isAttachment(const Content& content) {
  return content.kind != Content::Kind::Text;
}

std::vector<Content> contentIn(std::span<Turn> turns) {
  std::vector<Content> all;
  for (Turn& turn : turns) {
    for (Part& part : turn.parts) {
      std::ranges::move(part.content, std::back_inserter(all));
    }
  }
  return all;
}

void writePart(JsonWriter& json, const Content& content) {
  if (content.kind == Content::Kind::Text) {
    json.text("type", "text");
    json.text("text", content.text);
  } else if (content.kind == Content::Kind::Image) {
    json.text("type", "image_url");
    json.object("image_url", [&] {
      json.text("url", content.text);
      if (content.note == "low" || content.note == "high") {
        json.text("detail", content.note);
      }
    });
  } else {
    json.text("type", "file");
    json.object("file", [&] {
      json.text("filename", content.note.empty() ? "document.pdf" : content.note);
      json.text("file_data", content.text);
    });
  }
}

// Every chat template takes a string, and not all take a list.
void writeMessage(JsonWriter& json, std::string_view role, std::span<const Content> content) {
  json.item([&] {
    json.text("role", role);
    if (std::ranges::any_of(content, isAttachment)) {
      json.list("content", content, [&](const Content& part) { writePart(json, part); });
    } else {
      json.text("content", textOf(content));
    }
  });
}

void writeAssistant(JsonWriter& json, Turn& turn, const Form& form) {
  std::string reasoning;
  std::string_view reasoning_key = "reasoning_content";
  std::vector<const Part*> calls;
  for (const Part& part : turn.parts) {
    if (part.kind == Part::Kind::Call) {
      calls.push_back(&part);
    } else if (part.kind == Part::Kind::Reasoning) {
      reasoning += part.text;
      reasoning_key = part.seal.kind == Seal::Kind::ReasoningField ? "reasoning" : reasoning_key;
    }
  }
  json.text("role", "assistant");
  json.text("content", textOf(contentIn({&turn, 1})));
  if (!reasoning.empty() && !form.is_hosted) {
    json.text(reasoning_key, reasoning);
  }
  if (!calls.empty()) {
    json.list("tool_calls", calls, [&](const Part* call) {
      json.text("id", call->id);
      json.text("type", "function");
      json.object("function", [&] {
        json.text("name", call->name);
        json.text("arguments", asObject(call->text)); // Engines parse them for the template.
      });
    });
  }
}

// A tool's message holds only text, so the user shows what the tools attached.
void writeResults(JsonWriter& json, const Turn& turn, std::vector<Content>& attached) {
  for (const Part& result : turn.parts) {
    json.item([&] {
      json.text("role", "tool");
      json.text("tool_call_id", result.id);
      json.text("content", resultText(result));
    });
    if (std::ranges::any_of(result.content, isAttachment)) {
      attached.push_back({.text = "Attached to the result of " + result.id + ":"});
      std::ranges::copy_if(result.content, std::back_inserter(attached), isAttachment);
    }
  }
}

// Chat templates refuse a system message that is not the first, or move it to the top, which would
// change the start of the prompt. So an engine gets a late one from the user. Some also
// refuse two turns of the user in a row, so those are joined.
void writeMessages(JsonWriter& json, Conversation& conversation, const Form& form) {
  const std::span turns(conversation.turns);
  const size_t leading = conversation.leadingSystemTurns();
  if (leading > 0) {
    writeMessage(json, "system", contentIn(turns.first(leading)));
  }
  std::vector<Content> said;
  const auto end_users_turn = [&] {
    if (!said.empty()) {
      writeMessage(json, "user", std::exchange(said, {}));
    }
  };
  for (Turn& turn : turns.subspan(leading)) {
    if (turn.role == Turn::Role::User || (turn.role == Turn::Role::System && !form.is_hosted)) {
      std::ranges::move(contentIn({&turn, 1}), std::back_inserter(said));
      continue;
    }
    end_users_turn();
    if (turn.role == Turn::Role::Assistant) {
      json.item([&] { writeAssistant(json, turn, form); });
    } else if (turn.role == Turn::Role::Results) {
      writeResults(json, turn, said);
    } else {
      writeMessage(json, "system", contentIn({&turn, 1}));
    }
  }
  end_users_turn();
}

void writeTools(JsonWriter& json, const Conversation& conversation) {
  json.list("tools", conversation.tools, [&](const Tool& tool) {
    json.text("type", "function");
    json.object("function", [&] {
      writeFunction(json, tool);
      json.boolean("strict", tool.is_strict ? std::optional(true) : std::nullopt);
    });
  });
  writeToolChoice(json, conversation, [&json](std::string_view name) {
    json.object("function", [&] { json.text("name", name); });
  });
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
  json.array("messages", [&] { writeMessages(json, conversation, form); });
  if (const std::optional<OutputFormat>& format = conversation.format) {
    json.object("response_format", [&] {
      json.text("type", format->schema.empty() ? "json_object" : "json_schema");
      if (!format->schema.empty()) {
        json.object("json_schema", [&] { writeSchema(json, *format); });
      }
    });
  }
  if (const std::optional<uint64_t> limit = conversation.max_output_tokens) {
    json.raw(form.limits_completion_tokens ? "max_completion_tokens" : "max_tokens",
             std::to_string(*limit));
  }
  if (!conversation.reply.stops.empty()) {
    json.texts("stop", conversation.reply.stops);
  }
  if (form.takes_effort && !conversation.effort.empty()) {
    json.text("reasoning_effort", conversation.commonEffort());
  }
  writeCommonSettings(json, conversation);
  return json.finish();
}

} // namespace warmgate::router::translation::chat
