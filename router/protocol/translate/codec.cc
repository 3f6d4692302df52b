#include "router/protocol/translate/codec.h"

#include "router/protocol/translate/chat/chat.h"
#include "router/protocol/translate/messages/messages.h"
#include "router/protocol/translate/responses/responses.h"

namespace warmgate::router::translation {

const Codec& codecOf(Api api) {
  static constexpr Codec kChat{chat::requestReader, chat::writeRequest, chat::replyReader,
                               chat::replyWriter};
  static constexpr Codec kMessages{messages::requestReader, messages::writeRequest,
                                   messages::replyReader, messages::replyWriter};
  static constexpr Codec kResponses{responses::requestReader, responses::writeRequest,
                                    responses::replyReader, responses::replyWriter};
  return api == Api::Chat ? kChat : api == Api::Messages ? kMessages : kResponses;
}

void writeCommonSettings(JsonWriter& json, const Conversation& conversation) {
  for (const auto& [name, value] :
       {std::pair("temperature", &conversation.temperature),
        std::pair("top_p", &conversation.top_p), std::pair("top_k", &conversation.top_k),
        std::pair("cache_salt", &conversation.cache_salt)}) {
    if (!value->empty()) {
      json.raw(name, *value);
    }
  }
  if (conversation.reply.streams) {
    json.boolean("stream", true);
  }
}

void writeFunction(JsonWriter& json, const Tool& tool) {
  json.text("name", tool.name);
  json.text("description", tool.description);
  json.raw("parameters", tool.schema);
}

void writeSchema(JsonWriter& json, const OutputFormat& format) {
  json.text("name", format.name);
  if (!format.description.empty()) {
    json.text("description", format.description);
  }
  json.raw("schema", format.schema);
  json.boolean("strict", format.is_strict);
}

void writeToolChoice(JsonWriter& json, const Conversation& conversation,
                     const std::function<void(std::string_view)>& write_name) {
  if (const ToolChoice& choice = conversation.tool_choice; choice.kind == ToolChoice::Kind::Named) {
    json.object("tool_choice", [&] {
      json.text("type", "function");
      write_name(choice.name);
    });
  } else if (choice.kind != ToolChoice::Kind::Unset) {
    json.text("tool_choice", wordFor(choice));
  }
  if (conversation.calls_one_at_a_time) {
    json.boolean("parallel_tool_calls", false);
  }
}

std::string_view wordFor(const ToolChoice& choice) {
  return choice.kind == ToolChoice::Kind::None ? "none" : choice.forces() ? "required" : "auto";
}

} // namespace warmgate::router::translation
