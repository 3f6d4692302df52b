#include "router/protocol/translate/chat/chat.h"

namespace warmgate::router::translation::chat {
namespace {

class ChatReplyReader final : public ReplyReader {
public:
  bool readBody(const Json& body, Answer& answer) override {
    read(body, "message", answer);
    return body["choices"].item(0)["message"].is(Json::Kind::Object);
  }

  bool readEvent(const Json& event, Answer& answer) override {
    read(event, "delta", answer);
    return false; // Its last event is not JSON.
  }

private:
  static void read(const Json& reply, std::string_view key, Answer& answer) {
    answer.model = answer.model.empty() ? reply["model"].text : answer.model;
    const Json& usage = reply["usage"];
    for (const Json* holder : {&usage, &usage["completion_tokens_details"]}) {
      if (const auto tokens = (*holder)["reasoning_tokens"].count()) {
        answer.tokens.reasoning = *tokens;
      }
    }
    const Json& choice = reply["choices"].item(0);
    readMessage(choice[key], key == "delta", answer);
    readStop(choice, answer);
  }

  static void readMessage(const Json& message, bool is_delta, Answer& answer) {
    // Some releases of vLLM send both.
    if (const std::string& reasoning = message["reasoning_content"].text; !reasoning.empty()) {
      answer.addReasoning(reasoning);
    } else {
      answer.addReasoning(message["reasoning"].text, Seal::Kind::ReasoningField);
    }
    answer.addText(message["content"].text);
    // Mistral sends a list.
    for (const Json& part : message["content"].items) {
      answer.addText(part["text"].text);
      for (const Json& thought : part["thinking"].items) {
        answer.addReasoning(thought["text"].text);
      }
    }
    if (!message["refusal"].text.empty()) {
      answer.addText(message["refusal"].text);
      answer.stop = Stop::Refusal;
    }
    size_t place = 0;
    for (const Json& call : message["tool_calls"].items) {
      const Json& arguments = call["function"]["arguments"];
      answer.addToCall(is_delta ? call["index"].text : std::to_string(place++), call["id"].text,
                       call["function"]["name"].text,
                       arguments.is(Json::Kind::Object) ? arguments.compact() : arguments.text);
    }
  }

  static void readStop(const Json& choice, Answer& answer) {
    const std::string& reason = choice["finish_reason"].text;
    if (reason == "length" || reason == "model_length") {
      answer.stop = Stop::Length;
    } else if (reason == "content_filter") {
      answer.stop = Stop::Refusal;
    }
    // vLLM and SGLang say which stop sequence it was.
    for (const std::string_view key : {"stop_reason", "matched_stop"}) {
      if (choice[key].is(Json::Kind::String)) {
        answer.stop_sequence = choice[key].text;
      }
    }
  }
};

} // namespace

std::unique_ptr<ReplyReader> replyReader() {
  return std::make_unique<ChatReplyReader>();
}

} // namespace warmgate::router::translation::chat
