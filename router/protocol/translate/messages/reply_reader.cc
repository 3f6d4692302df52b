#include "router/protocol/translate/messages/messages.h"

namespace warmgate::router::translation::messages {
namespace {

class MessagesReplyReader final : public ReplyReader {
public:
  bool readBody(const Json& body, Answer& answer) override {
    answer.model = body["model"].text;
    size_t index = 0;
    for (const Json& block : body["content"].items) {
      const std::string key = std::to_string(index++);
      openBlock(block, key, answer);
      closeBlock(key, answer);
    }
    readEnd(body, body["usage"], answer);
    return body["content"].is(Json::Kind::Array);
  }

  bool readEvent(const Json& event, Answer& answer) override {
    const std::string& type = event["type"].text;
    const std::string& key = event["index"].text;
    const Json& delta = event["delta"];
    if (type == "content_block_delta") {
      answer.addText(delta["text"].text);
      answer.addReasoning(delta["thinking"].text);
      answer.addToCall(key, "", "", delta["partial_json"].text);
      signature_ += signature_.size() <= Answer::kMaxBytes ? delta["signature"].text : "";
    } else if (type == "content_block_start") {
      openBlock(event["content_block"], key, answer);
    } else if (type == "content_block_stop") {
      closeBlock(key, answer);
    } else if (type == "message_start" && answer.model.empty()) {
      answer.model = event["message"]["model"].text;
    } else if (type == "message_delta") {
      readEnd(delta, event["usage"], answer);
    }
    return type == "message_stop";
  }

private:
  void openBlock(const Json& block, std::string_view key, Answer& answer) {
    const std::string& type = block["type"].text;
    signature_ = block["signature"].text;
    input_ = block["input"].isNull() ? "" : block["input"].compact();
    if (type == "text") {
      answer.addText(block["text"].text);
    } else if (type == "thinking") {
      answer.addReasoning(block["thinking"].text);
    } else if (type == "redacted_thinking") {
      answer.sealReasoning({Seal::Kind::Redacted, block["data"].text});
    } else if (type == "tool_use") {
      answer.addToCall(key, block["id"].text, block["name"].text, "");
    } else {
      answer.fail("its answer has a kind of block that cannot be translated");
    }
  }

  void closeBlock(std::string_view key, Answer& answer) {
    answer.sealReasoning({Seal::Kind::Signature, std::exchange(signature_, {})});
    answer.closeCall(key, input_);
  }

  static void readEnd(const Json& end, const Json& usage, Answer& answer) {
    const std::string& reason = end["stop_reason"].text;
    if (reason == "max_tokens" || reason == "model_context_window_exceeded") {
      answer.stop = Stop::Length;
    } else if (reason == "refusal" || reason == "schema_enforcement_failed") {
      answer.stop = Stop::Refusal;
    }
    if (const auto tokens = usage["output_tokens_details"]["thinking_tokens"].count()) {
      answer.tokens.reasoning = *tokens;
    }
  }

  // Of the block that is open. A streamed call starts with an empty input, which its deltas
  // replace.
  std::string signature_;
  std::string input_;
};

} // namespace

std::unique_ptr<ReplyReader> replyReader() {
  return std::make_unique<MessagesReplyReader>();
}

} // namespace warmgate::router::translation::messages
