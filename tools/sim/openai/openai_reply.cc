#include <optional>
#include <utility>

#include "tools/sim/openai/openai.h"

namespace warmgate::sim {
namespace {

constexpr const char* kDoneEvent = "data: [DONE]\n\n";

class OpenAiReply final : public Reply {
public:
  OpenAiReply(const Request& request, ReplyLabel label)
      : Reply(std::move(label)), chat_(request.api == Api::Chat), stream_(request.stream),
        include_usage_(request.include_usage), return_token_ids_(request.return_token_ids),
        reports_writes_(request.model.caching == Caching::Breakpoints),
        ends_at_limit_(request.ends_at_limit), model_(request.model_name),
        tool_(request.forced_tool) {
    if (return_token_ids_) {
      unsent_prompt_ids_ = request.job.prompt;
    }
  }

  std::string wholeBody(std::span<const Token> tokens, const Usage& usage) override {
    return object(Choice{.tokens = tokens, .opens = true, .closes = true}, usage);
  }

  // vLLM and SGLang keep the role back until they have a token.
  std::string openingEvents() override {
    return label_.engine == EngineKind::Generic ? roleOnce() : "";
  }

  std::string tokenEvents(Token token, const Usage& usage) override {
    const std::string role = roleOnce();
    // vLLM has no event for the end alone, unless a stop token brings it.
    closed_ = ++tokens_sent_ == usage.output_tokens && vllm() && ends_at_limit_ && tool_.empty();
    return role + event({.tokens = {&token, 1}, .closes = closed_});
  }

  std::string closingEvents(std::span<const Token> /*tokens*/, const Usage& usage) override {
    std::string events = roleOnce();
    if (!closed_) {
      events += event({.closes = true});
    }
    if (include_usage_) {
      events += sseEvent({}, object(std::nullopt, usage));
    }
    return events + kDoneEvent;
  }

  std::string errorEvents(const ApiError& error) override {
    return sseEvent({}, failureBody(error)) + kDoneEvent;
  }

private:
  struct Choice {
    std::span<const Token> tokens;
    bool opens = false;
    bool closes = false;
  };

  bool vllm() const { return label_.engine == EngineKind::Vllm; }

  std::string roleOnce() {
    return chat_ && !std::exchange(opened_, true) ? event({.opens = true}) : "";
  }

  std::string event(const Choice& choice) { return sseEvent({}, object(choice, std::nullopt)); }

  std::string object(const std::optional<Choice>& choice, const std::optional<Usage>& usage) {
    const std::string_view chat_type = stream_ ? "chat.completion.chunk" : "chat.completion";
    JsonWriter writer;
    writer.text("id", (chat_ ? "chatcmpl-" : "cmpl-") + label_.request_id);
    writer.text("object", chat_ ? chat_type : "text_completion");
    writer.integer("created", label_.created);
    writer.text("model", model_);
    writer.array("choices", [&] {
      if (choice) {
        writer.item([&] { writeChoice(writer, *choice); });
      }
    });
    if (chat_) {
      writePromptIdsOnce(writer);
    }
    if (usage) {
      writer.object("usage", [&] { writeUsage(writer, *usage); });
    }
    return writer.finish();
  }

  void writeChoice(JsonWriter& writer, const Choice& choice) {
    writer.integer("index", 0);
    if (chat_) {
      writer.object(stream_ ? "delta" : "message", [&] { writeMessage(writer, choice); });
    } else {
      writer.text("text", textOf(choice.tokens));
      writePromptIdsOnce(writer);
    }
    if (return_token_ids_ && !choice.tokens.empty()) {
      writer.integers("token_ids", choice.tokens);
    }
    writer.null("logprobs");
    const std::string_view text_reason = ends_at_limit_ ? "length" : "stop";
    const std::string_view reason = tool_.empty() ? text_reason : "tool_calls";
    textOrNull(writer, "finish_reason", choice.closes ? reason : "");
  }

  void writeMessage(JsonWriter& writer, const Choice& choice) {
    if (choice.opens) {
      writer.text("role", "assistant");
    }
    if (tool_.empty()) {
      if (choice.opens || !choice.tokens.empty()) {
        writer.text("content", textOf(choice.tokens));
      }
      return;
    }
    if (choice.opens) {
      writer.null("content");
    }
    // The role event precedes the prefill, so it must not show any of the answer.
    if (choice.closes || !choice.tokens.empty()) {
      writer.array("tool_calls", [&] { writer.item([&] { writeCall(writer, choice); }); });
    }
  }

  void writeCall(JsonWriter& writer, const Choice& choice) {
    const bool first = !std::exchange(call_begun_, true);
    if (stream_) {
      writer.integer("index", 0);
    }
    if (first) {
      writer.text("id", "call_" + label_.unique);
      writer.text("type", "function");
    }
    writer.object("function", [&] {
      if (first) {
        writer.text("name", tool_);
      }
      writer.text("arguments", std::string(first ? kToolInputStart : "")
                                   .append(textOf(choice.tokens))
                                   .append(choice.closes ? kToolInputEnd : ""));
    });
  }

  void writeUsage(JsonWriter& writer, const Usage& usage) const {
    writer.integer("prompt_tokens", usage.prompt_tokens);
    writer.integer("completion_tokens", usage.output_tokens);
    writer.integer("total_tokens", usage.prompt_tokens + usage.output_tokens);
    if (label_.hides_cached_tokens ||
        (label_.engine == EngineKind::Sglang && usage.cache.read == 0)) {
      writer.null("prompt_tokens_details");
      return;
    }
    writer.object("prompt_tokens_details", [&] {
      writer.integer("cached_tokens", usage.cache.read);
      if (reports_writes_) {
        writer.integer("cache_write_tokens", usage.cache.written);
      } else if (vllm() && chat_) {
        writer.integer("created_cache_tokens", usage.cache.written);
      }
    });
  }

  void writePromptIdsOnce(JsonWriter& writer) {
    if (!unsent_prompt_ids_.empty()) {
      writer.integers("prompt_token_ids", unsent_prompt_ids_);
      unsent_prompt_ids_.clear();
    }
  }

  bool chat_;
  bool stream_;
  bool include_usage_;
  bool return_token_ids_;
  bool reports_writes_;
  bool ends_at_limit_;
  bool opened_ = false;
  bool closed_ = false;
  bool call_begun_ = false;
  size_t tokens_sent_ = 0;
  std::string model_;
  std::string tool_;
  std::vector<Token> unsent_prompt_ids_;
};

} // namespace

std::unique_ptr<Reply> makeOpenAiReply(const Request& request, ReplyLabel label) {
  return std::make_unique<OpenAiReply>(request, std::move(label));
}

} // namespace warmgate::sim
