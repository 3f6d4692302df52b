#include <algorithm>

#include "router/protocol/translate/chat/chat.h"

namespace warmgate::router::translation::chat {
namespace {

std::string_view finishReason(Stop stop) {
  return stop == Stop::Length    ? "length"
         : stop == Stop::ToolUse ? "tool_calls"
         : stop == Stop::Refusal ? "content_filter"
                                 : "stop";
}

// `place` is among the blocks of its kind. The form is OpenRouter's, which agents know to send
// back.
void writeDetail(JsonWriter& json, const Block& reasoning, size_t place) {
  json.text("type", "reasoning.text");
  json.integer("index", place);
  json.text("text", reasoning.text);
  json.text("signature", reasoning.seal.wrapped());
}

void writeCall(JsonWriter& json, const Block& call, bool has_arguments) {
  const bool is_custom = call.tool.kind == ClientTool::Kind::Custom;
  json.text("id", call.id);
  json.text("type", is_custom ? "custom" : "function");
  json.object(is_custom ? "custom" : "function", [&] {
    json.text("name", call.tool.name);
    json.text(is_custom ? "input" : "arguments", has_arguments ? std::string_view(call.text) : "");
  });
}

class ChatReplyWriter final : public ReplyWriter {
public:
  using ReplyWriter::ReplyWriter;

  std::string body() const override {
    JsonWriter json;
    writeHead(json, "chat.completion");
    json.array("choices", [&] {
      json.item([&] {
        json.integer("index", 0);
        json.object("message", [&] { writeAnswer(json); });
        json.text("finish_reason", finishReason(reply_.answer.stop));
      });
    });
    writeUsage(json);
    return json.finish();
  }

  void begin() override {
    emitDelta([](JsonWriter& json) { json.text("role", "assistant"); });
  }

  void open(const Block& block, size_t /*index*/) override {
    if (block.kind == Block::Kind::Call) {
      emitCall([&](JsonWriter& json) { writeCall(json, block, false); });
    }
  }

  void add(const Block& block, size_t /*index*/, std::string_view text) override {
    if (block.kind != Block::Kind::Call) {
      emitDelta([&](JsonWriter& json) {
        json.text(block.kind == Block::Kind::Text ? "content" : "reasoning_content", text);
      });
      return;
    }
    const bool is_custom = block.tool.kind == ClientTool::Kind::Custom;
    emitCall([&](JsonWriter& json) {
      json.object(is_custom ? "custom" : "function",
                  [&] { json.text(is_custom ? "input" : "arguments", text); });
    });
  }

  void close(const Block& block, size_t /*index*/) override {
    calls_ += block.kind == Block::Kind::Call ? 1 : 0;
    if (block.kind == Block::Kind::Reasoning) {
      emitDelta([&](JsonWriter& json) {
        json.array("reasoning_details",
                   [&] { json.item([&] { writeDetail(json, block, details_++); }); });
      });
    }
  }

  void end() override {
    emitDelta([](JsonWriter&) {}, finishReason(reply_.answer.stop));
    if (reply_.plan.streams_usage) {
      JsonWriter json;
      writeHead(json, "chat.completion.chunk");
      json.raw("choices", "[]");
      writeUsage(json);
      emit("", json.finish());
    }
    emit("", "[DONE]");
  }

private:
  using Write = std::function<void(JsonWriter&)>;

  void writeHead(JsonWriter& json, std::string_view object) const {
    json.text("id", "chatcmpl-" + reply_.label.id);
    json.text("object", object);
    json.integer("created", reply_.label.created_s);
    json.text("model", reply_.answer.model);
  }

  void writeAnswer(JsonWriter& json) const {
    std::string text;
    std::string reasoning;
    std::vector<const Block*> details;
    std::vector<const Block*> calls;
    for (const Block& block : reply_.answer.blocks()) {
      if (block.kind == Block::Kind::Text) {
        text += block.text;
      } else if (block.kind == Block::Kind::Reasoning) {
        reasoning += block.text;
        details.push_back(&block);
      } else {
        calls.push_back(&block);
      }
    }
    json.text("role", "assistant");
    text.empty() && !calls.empty() ? json.null("content") : json.text("content", text);
    if (!reasoning.empty()) {
      json.text("reasoning_content", reasoning);
    }
    if (size_t place = 0; !details.empty()) {
      json.list("reasoning_details", details,
                [&](const Block* detail) { writeDetail(json, *detail, place++); });
    }
    if (!calls.empty()) {
      json.list("tool_calls", calls, [&](const Block* call) { writeCall(json, *call, true); });
    }
  }

  void writeUsage(JsonWriter& json) const {
    const TokenCounts& tokens = reply_.answer.tokens;
    json.object("usage", [&] {
      json.integer("prompt_tokens", tokens.input);
      json.integer("completion_tokens", tokens.output);
      json.integer("total_tokens", tokens.input + tokens.output);
      json.object("prompt_tokens_details", [&] {
        json.integer("cached_tokens", tokens.cache_read);
        json.integer("cache_write_tokens", tokens.cache_write);
      });
      json.object("completion_tokens_details",
                  [&] { json.integer("reasoning_tokens", tokens.reasoning); });
    });
  }

  void emitDelta(const Write& write, std::string_view finish_reason = {}) {
    JsonWriter json;
    writeHead(json, "chat.completion.chunk");
    json.array("choices", [&] {
      json.item([&] {
        json.integer("index", 0);
        json.object("delta", [&] { write(json); });
        finish_reason.empty() ? json.null("finish_reason")
                              : json.text("finish_reason", finish_reason);
      });
    });
    emit("", json.finish());
  }

  void emitCall(const Write& write) {
    emitDelta([&](JsonWriter& json) {
      json.array("tool_calls", [&] {
        json.item([&] {
          json.integer("index", calls_);
          write(json);
        });
      });
    });
  }

  size_t calls_ = 0;
  size_t details_ = 0;
};

} // namespace

std::unique_ptr<ReplyWriter> replyWriter(const ReplyWriter::Context& context) {
  return std::make_unique<ChatReplyWriter>(context);
}

} // namespace warmgate::router::translation::chat
