#include "config/base/text.h"
#include "router/protocol/translate/messages/messages.h"

namespace warmgate::router::translation::messages {
namespace {

std::string clientIdOf(std::string_view id) {
  return isPlainName(id) && !id.starts_with(kHexIdPrefix)
             ? std::string(id)
             : std::string(kHexIdPrefix) + config::hexOf(std::as_bytes(std::span(id)));
}

// A block that has just opened has no text yet.
void writeAnswerBlock(JsonWriter& json, const Block& block, bool is_whole) {
  const std::string_view text = is_whole ? std::string_view(block.text) : "";
  if (block.kind == Block::Kind::Text) {
    json.text("type", "text");
    json.text("text", text);
  } else if (block.kind == Block::Kind::Reasoning) {
    json.text("type", "thinking");
    json.text("thinking", text);
    json.text("signature", is_whole ? block.seal.wrapped() : "");
  } else {
    json.text("type", "tool_use");
    json.text("id", clientIdOf(block.id));
    json.text("name", block.tool.name);
    json.raw("input", asObject(text));
  }
}

class MessagesReplyWriter final : public ReplyWriter {
public:
  using ReplyWriter::ReplyWriter;

  std::string body() const override {
    JsonWriter json;
    writeHead(json);
    json.list("content", reply_.answer.blocks(),
              [&](const Block& block) { writeAnswerBlock(json, block, true); });
    writeStop(json);
    writeUsage(json);
    return json.finish();
  }

  // The other APIs tell the usage only at the end, and clients take it from there.
  void begin() override {
    emitEvent("message_start", [&](JsonWriter& json) {
      json.object("message", [&] {
        writeHead(json);
        json.raw("content", "[]");
        json.null("stop_reason");
        json.null("stop_sequence");
        json.raw("usage", R"({"input_tokens":0,"output_tokens":0})");
      });
    });
  }

  void open(const Block& block, size_t index) override {
    emitEvent("content_block_start", [&](JsonWriter& json) {
      json.integer("index", index);
      json.object("content_block", [&] { writeAnswerBlock(json, block, false); });
    });
  }

  void add(const Block& block, size_t index, std::string_view text) override {
    if (block.kind == Block::Kind::Text) {
      emitDelta(index, "text_delta", "text", text);
    } else if (block.kind == Block::Kind::Reasoning) {
      emitDelta(index, "thinking_delta", "thinking", text);
    } else {
      emitDelta(index, "input_json_delta", "partial_json", text);
    }
  }

  void close(const Block& block, size_t index) override {
    if (block.kind == Block::Kind::Reasoning) {
      emitDelta(index, "signature_delta", "signature", block.seal.wrapped());
    }
    emitEvent("content_block_stop", [&](JsonWriter& json) { json.integer("index", index); });
  }

  void end() override {
    emitEvent("message_delta", [&](JsonWriter& json) {
      json.object("delta", [&] { writeStop(json); });
      writeUsage(json);
    });
    emitEvent("message_stop", [](JsonWriter&) {});
  }

private:
  void writeHead(JsonWriter& json) const {
    json.text("id", "msg_" + reply_.label.id);
    json.text("type", "message");
    json.text("role", "assistant");
    json.text("model", reply_.answer.model);
  }

  void writeStop(JsonWriter& json) const {
    // In the order of the enum.
    constexpr std::array kReasons = {"end_turn", "max_tokens", "stop_sequence", "tool_use",
                                     "refusal"};
    const Answer& answer = reply_.answer;
    json.text("stop_reason", kReasons[static_cast<size_t>(answer.stop)]);
    answer.stop == Stop::Sequence ? json.text("stop_sequence", answer.stop_sequence)
                                  : json.null("stop_sequence");
  }

  // Its `input_tokens` leave out the cache's, and clients add the three up.
  void writeUsage(JsonWriter& json) const {
    const TokenCounts& tokens = reply_.answer.tokens;
    const int64_t cached = tokens.cache_read.value_or(0) + tokens.cache_write.value_or(0);
    json.object("usage", [&] {
      json.integer("input_tokens", std::max<int64_t>(tokens.input - cached, 0));
      json.integer("cache_read_input_tokens", tokens.cache_read);
      json.integer("cache_creation_input_tokens", tokens.cache_write);
      json.integer("output_tokens", tokens.output);
    });
  }

  void emitEvent(std::string_view type, const std::function<void(JsonWriter&)>& write) {
    JsonWriter json;
    json.text("type", type);
    write(json);
    emit(type, json.finish());
  }

  void emitDelta(size_t index, std::string_view type, std::string_view key, std::string_view text) {
    emitEvent("content_block_delta", [&](JsonWriter& json) {
      json.integer("index", index);
      json.object("delta", [&] {
        json.text("type", type);
        json.text(key, text);
      });
    });
  }
};

} // namespace

std::unique_ptr<ReplyWriter> replyWriter(const ReplyWriter::Context& context) {
  return std::make_unique<MessagesReplyWriter>(context);
}

} // namespace warmgate::router::translation::messages
