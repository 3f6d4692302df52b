#include <utility>

#include "tools/sim/anthropic/anthropic.h"

namespace warmgate::sim {
namespace {

std::string event(std::string_view type, const auto& write_members) {
  JsonWriter writer;
  writer.text("type", type);
  write_members(writer);
  return sseEvent(type, writer.finish());
}

std::string bareEvent(std::string_view type) {
  return event(type, [](JsonWriter&) {});
}

class AnthropicReply final : public Reply {
public:
  AnthropicReply(const Request& request, ReplyLabel label)
      : Reply(std::move(label)), hosted_(request.model.hosted()),
        has_content_(request.job.output_tokens > 0), model_(request.model_name),
        tool_(request.forced_tool) {
    const std::string_view text_reason = request.ends_at_limit ? "max_tokens" : "end_turn";
    stop_reason_ = tool_.empty() ? text_reason : "tool_use";
  }

  std::string wholeBody(std::span<const Token> tokens, const Usage& usage) override {
    JsonWriter writer;
    writeMessage(writer, stop_reason_, usage);
    writer.array("content", [&] {
      if (has_content_) {
        writer.item(
            [&] { writeBlock(writer, tool_.empty() ? textOf(tokens) : toolInput(tokens)); });
      }
    });
    return writer.finish();
  }

  std::string tokenEvents(Token token, const Usage& usage) override {
    return startOnce(usage) + delta(textOf({&token, 1}));
  }

  std::string closingEvents(std::span<const Token> /*tokens*/, const Usage& usage) override {
    std::string events = startOnce(usage);
    if (!tool_.empty()) {
      events += delta(kToolInputEnd);
    }
    events += event("content_block_stop", [](JsonWriter& writer) { writer.integer("index", 0); });
    events += event("message_delta", [&](JsonWriter& writer) {
      writer.object("delta", [&] {
        writer.text("stop_reason", stop_reason_);
        writer.null("stop_sequence");
      });
      writer.object("usage", [&] { writeCounts(writer, usage); });
    });
    return events + bareEvent("message_stop");
  }

  std::string errorEvents(const ApiError& error) override {
    return sseEvent("error", failureBody(error));
  }

private:
  bool vllm() const { return label_.engine == EngineKind::Vllm; }

  // message_start carries the cache counts, so it cannot come before the prefill has ended.
  std::string startOnce(Usage usage) {
    if (std::exchange(started_, true)) {
      return {};
    }
    usage.output_tokens = vllm() ? 0 : 1;
    std::string events = event("message_start", [&](JsonWriter& writer) {
      writer.object("message", [&] {
        writeMessage(writer, {}, usage);
        writer.raw("content", "[]");
      });
    });
    events += event("content_block_start", [&](JsonWriter& writer) {
      writer.integer("index", 0);
      writer.object("content_block", [&] { writeBlock(writer, tool_.empty() ? "" : "{}"); });
    });
    return events + bareEvent("ping") + (tool_.empty() ? "" : delta(kToolInputStart));
  }

  std::string delta(std::string_view text) const {
    return event("content_block_delta", [&](JsonWriter& writer) {
      writer.integer("index", 0);
      writer.object("delta", [&] {
        writer.text("type", tool_.empty() ? "text_delta" : "input_json_delta");
        writer.text(tool_.empty() ? "text" : "partial_json", text);
      });
    });
  }

  // All but its content.
  void writeMessage(JsonWriter& writer, std::string_view stop_reason, const Usage& usage) const {
    writer.text("id", "msg_" + label_.unique);
    writer.text("type", "message");
    writer.text("role", "assistant");
    writer.text("model", model_);
    textOrNull(writer, "stop_reason", stop_reason);
    writer.null("stop_sequence");
    writer.object("usage", [&] {
      if (vllm() && stop_reason.empty()) {
        // vLLM starts a stream with the whole prompt as input, and corrects that at the end.
        writer.integer("input_tokens", usage.prompt_tokens);
        writer.integer("output_tokens", usage.output_tokens);
        return;
      }
      writeCounts(writer, usage);
      if (hosted_) {
        writer.object("cache_creation", [&] {
          writer.integer("ephemeral_5m_input_tokens",
                         usage.cache.written - usage.cache.written_long);
          writer.integer("ephemeral_1h_input_tokens", usage.cache.written_long);
        });
        writer.text("service_tier", "standard");
      }
    });
  }

  void writeBlock(JsonWriter& writer, std::string_view text_or_input) const {
    if (tool_.empty()) {
      writer.text("type", "text");
      writer.text("text", text_or_input);
    } else {
      writer.text("type", "tool_use");
      writer.text("id", "toolu_" + label_.unique);
      writer.text("name", tool_);
      writer.raw("input", text_or_input);
    }
  }

  void writeCounts(JsonWriter& writer, const Usage& usage) const {
    if (vllm() && label_.hides_cached_tokens) {
      writer.integer("input_tokens", usage.prompt_tokens);
      writer.integer("output_tokens", usage.output_tokens);
      return;
    }
    const size_t written = hosted_ || vllm() ? usage.cache.written : 0;
    writer.integer("input_tokens", usage.prompt_tokens - usage.cache.read - written);
    writer.integer("cache_creation_input_tokens", written);
    writer.integer("cache_read_input_tokens", usage.cache.read);
    writer.integer("output_tokens", usage.output_tokens);
  }

  bool hosted_;
  bool has_content_;
  bool started_ = false;
  std::string model_;
  std::string tool_;
  std::string_view stop_reason_;
};

} // namespace

std::unique_ptr<Reply> makeAnthropicReply(const Request& request, ReplyLabel label) {
  return std::make_unique<AnthropicReply>(request, std::move(label));
}

} // namespace warmgate::sim
