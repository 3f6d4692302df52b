#include <algorithm>
#include <ranges>

#include "router/protocol/translate/messages/messages.h"

namespace warmgate::router::translation::messages {
namespace {

constexpr size_t kLongestId = 64;
constexpr size_t kMostMarkers = 4;
constexpr uint64_t kOutputTokensIfUnlimited = 32'000; // Every model since Claude 3.7 takes that.

bool isBlankText(const Content& content) {
  return content.kind == Content::Kind::Text && isBlank(content.text);
}

// Anthropic refuses blank text, and thinking that it has not signed.
void dropWhatIsRefused(Conversation& conversation, const Form& form) {
  for (Turn& turn : conversation.turns) {
    std::erase_if(turn.parts, [&form](Part& part) {
      std::erase_if(part.content, isBlankText);
      const bool is_signed =
          part.seal.kind == Seal::Kind::Signature || part.seal.kind == Seal::Kind::Redacted;
      return part.kind == Part::Kind::Reasoning
                 ? !is_signed && (form.is_hosted || part.text.empty())
                 : part.kind == Part::Kind::Content && part.content.empty();
    });
  }
  std::erase_if(conversation.turns, [](const Turn& turn) { return turn.parts.empty(); });
}

// The client's own markers stand, up to the limit. Otherwise one goes behind the tools and the
// system text, for other conversations to read, and one at the end, for the next turn. Anthropic
// looks back only 20 blocks from that, so a third goes where the last turn ended.
void placeMarkers(Conversation& conversation) {
  std::vector<Marker*> own;
  for (Tool& tool : conversation.tools) {
    own.push_back(&tool.marker);
  }
  std::vector<Turn>& turns = conversation.turns;
  for (Turn& turn : turns) {
    std::ranges::transform(turn.parts, std::back_inserter(own), [](Part& p) { return &p.marker; });
  }
  std::erase_if(own, [](const Marker* marker) { return *marker == Marker::None; });
  for (size_t i = 1; i + kMostMarkers <= own.size(); ++i) {
    *own[i] = Marker::None; // The first is the one that is most widely shared.
  }
  if (!own.empty() || turns.empty()) {
    return;
  }
  if (const size_t leading = conversation.leadingSystemTurns(); leading > 0) {
    turns[leading - 1].parts.back().marker = conversation.added_marker;
  } else if (!conversation.tools.empty()) {
    conversation.tools.back().marker = conversation.added_marker;
  }
  turns.back().parts.back().marker = conversation.added_marker;
  const auto reversed = std::views::reverse(turns);
  const auto answer = std::ranges::find(reversed, Turn::Role::Assistant, &Turn::role);
  if (answer != reversed.end() && answer + 1 != reversed.end()) {
    answer[1].parts.back().marker = conversation.added_marker;
  }
}

void writeMarker(JsonWriter& json, Marker marker) {
  if (marker != Marker::None) {
    json.raw("cache_control", marker == Marker::Hour ? R"({"type":"ephemeral","ttl":"1h"})"
                                                     : R"({"type":"ephemeral"})");
  }
}

void writeContent(JsonWriter& json, const Content& content) {
  if (content.kind == Content::Kind::Text) {
    json.text("type", "text");
    json.text("text", content.text);
    return;
  }
  json.text("type", content.kind == Content::Kind::Image ? "image" : "document");
  json.object("source", [&] {
    constexpr std::string_view kScheme = "data:";
    const std::string_view url = content.text;
    json.text("type", url.starts_with(kScheme) ? "base64" : "url");
    if (url.starts_with(kScheme)) {
      json.text("media_type", url.substr(0, url.find(';')).substr(kScheme.size()));
      json.text("data", url.substr(url.find(',') + 1));
    } else {
      json.text("url", url);
    }
  });
}

void writeBlock(JsonWriter& json, const Part& part) {
  if (part.kind == Part::Kind::Reasoning && part.seal.kind == Seal::Kind::Redacted) {
    json.text("type", "redacted_thinking");
    json.text("data", part.seal.value);
  } else if (part.kind == Part::Kind::Reasoning) {
    json.text("type", "thinking");
    json.text("thinking", part.text);
    json.text("signature", part.seal.kind == Seal::Kind::Signature ? part.seal.value : "");
  } else if (part.kind == Part::Kind::Call) {
    json.text("type", "tool_use");
    json.text("id", part.id);
    json.text("name", part.name);
    json.raw("input", asObject(part.text));
  } else if (part.kind == Part::Kind::Result) {
    json.text("type", "tool_result");
    json.text("tool_use_id", part.id);
    json.list("content", part.content, [&](const Content& inner) { writeContent(json, inner); });
  } else {
    writeContent(json, part.content.front());
  }
  writeMarker(json, part.kind == Part::Kind::Reasoning ? Marker::None : part.marker);
}

void writeTools(JsonWriter& json, const Conversation& conversation) {
  json.list("tools", conversation.tools, [&](const Tool& tool) {
    json.text("name", tool.name);
    json.text("description", tool.description);
    json.raw("input_schema", tool.schema);
    json.boolean("strict", tool.is_strict ? std::optional(true) : std::nullopt);
    writeMarker(json, tool.marker);
  });
  using enum ToolChoice::Kind;
  const ToolChoice& choice = conversation.tool_choice;
  if (choice.kind != Unset || conversation.calls_one_at_a_time) {
    json.object("tool_choice", [&] {
      json.text("type", choice.kind == Named      ? "tool"
                        : choice.kind == Required ? "any"
                                                  : wordFor(choice));
      if (choice.kind == Named) {
        json.text("name", choice.name);
      }
      if (conversation.calls_one_at_a_time && choice.kind != None) {
        json.boolean("disable_parallel_tool_use", true);
      }
    });
  }
}

void writeOutputSettings(JsonWriter& json, const Conversation& conversation, const Form& form) {
  const std::string& effort = conversation.effort;
  const bool has_effort = form.takes_effort && !effort.empty();
  // Anthropic refuses thinking beside a forced tool, or beside settings for sampling.
  if (has_effort && effort != "none" && effort != "minimal" && !conversation.tool_choice.forces() &&
      conversation.temperature.empty() && conversation.top_p.empty() &&
      conversation.top_k.empty()) {
    json.raw("thinking", R"({"type":"adaptive"})");
  }
  if (has_effort || conversation.format) {
    json.object("output_config", [&] {
      if (has_effort) {
        json.text("effort", conversation.commonEffort());
      }
      if (conversation.format) {
        json.object("format", [&] {
          json.text("type", "json_schema");
          json.raw("schema", conversation.format->schema);
        });
      }
    });
  }
}

} // namespace

std::string writeRequest(Conversation& conversation, const Form& form) {
  conversation.fitIds(kLongestId);
  dropWhatIsRefused(conversation, form);
  placeMarkers(conversation);
  JsonWriter json;
  json.text("model", conversation.reply.model);
  if (!conversation.tools.empty()) {
    writeTools(json, conversation);
  }
  const std::span turns(conversation.turns);
  const size_t leading = conversation.leadingSystemTurns();
  const auto write_block = [&json](const Part& part) { writeBlock(json, part); };
  if (leading > 0) {
    json.array("system", [&] {
      for (const Turn& turn : turns.first(leading)) {
        for (const Part& part : turn.parts) {
          json.item([&] { write_block(part); });
        }
      }
    });
  }
  // Only the newest models take a late system turn, so it stays where it is as the user's.
  json.list("messages", turns.subspan(leading), [&](const Turn& turn) {
    json.text("role", turn.role == Turn::Role::Assistant ? "assistant" : "user");
    json.list("content", turn.parts, write_block);
  });
  json.raw("max_tokens",
           std::to_string(conversation.max_output_tokens.value_or(kOutputTokensIfUnlimited)));
  if (!conversation.reply.stops.empty()) {
    json.texts("stop_sequences", conversation.reply.stops);
  }
  writeOutputSettings(json, conversation, form);
  writeCommonSettings(json, conversation);
  return json.finish();
}

} // namespace warmgate::router::translation::messages
