#include "tools/sim/openai_reply.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

namespace warmgate::sim {
namespace {

constexpr const char* kDoneEvent = "data: [DONE]\n\n";

// Writes one JSON object.
class ObjectWriter {
public:
  ObjectWriter() { writer_.StartObject(); }

  void text(const char* key, std::string_view value) {
    writer_.Key(key);
    writer_.String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
  }
  void number(const char* key, uint64_t value) {
    writer_.Key(key);
    writer_.Uint64(value);
  }
  void null(const char* key) {
    writer_.Key(key);
    writer_.Null();
  }
  void ids(const char* key, std::span<const Token> tokens) {
    array(key, [&] {
      for (const Token token : tokens) {
        writer_.Uint(token);
      }
    });
  }
  void array(const char* key, const auto& write_items) {
    writer_.Key(key);
    writer_.StartArray();
    write_items();
    writer_.EndArray();
  }
  void object(const char* key, const auto& write_members) {
    writer_.Key(key);
    item(write_members);
  }
  void item(const auto& write_members) {
    writer_.StartObject();
    write_members();
    writer_.EndObject();
  }

  std::string finish() {
    writer_.EndObject();
    return {buffer_.GetString(), buffer_.GetSize()};
  }

private:
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

std::string event(const std::string& data) {
  return "data: " + data + "\n\n";
}

std::string_view errorType(int status) {
  if (status == 429) {
    return "rate_limit_error";
  }
  return status < 500 ? "invalid_request_error" : "server_error";
}

void writeUsage(ObjectWriter& writer, const Usage& usage) {
  writer.object("usage", [&] {
    writer.number("prompt_tokens", usage.prompt_tokens);
    writer.number("completion_tokens", usage.output_tokens);
    writer.number("total_tokens", usage.prompt_tokens + usage.output_tokens);
    writer.object("prompt_tokens_details",
                  [&] { writer.number("cached_tokens", usage.cached_tokens); });
  });
}

} // namespace

// Keeps RapidJSON out of the header.
class OpenAiReply::Writer : public ObjectWriter {};

std::string errorBody(const ApiError& error) {
  ObjectWriter writer;
  writer.object("error", [&] {
    writer.text("message", error.message);
    writer.text("type", errorType(error.status));
    writer.null("param");
    writer.number("code", error.status);
  });
  return writer.finish();
}

std::string modelsBody(std::string_view model, int64_t created) {
  ObjectWriter writer;
  writer.text("object", "list");
  writer.array("data", [&] {
    writer.item([&] {
      writer.text("id", model);
      writer.text("object", "model");
      writer.number("created", created);
      writer.text("owned_by", "warmgate-sim");
    });
  });
  return writer.finish();
}

OpenAiReply::OpenAiReply(const OpenAiRequest& request, std::string_view model,
                         std::string_view request_id, int64_t created)
    : chat_(request.api == Api::Chat), stream_(request.stream),
      include_usage_(request.include_usage), return_token_ids_(request.return_token_ids),
      finish_reason_(request.ends_at_limit ? "length" : "stop"), model_(model),
      id_(std::string(chat_ ? "chatcmpl-" : "cmpl-").append(request_id)), created_(created) {
  if (return_token_ids_) {
    unsent_prompt_ids_ = request.job.prompt;
  }
}

std::string OpenAiReply::wholeBody(std::span<const Token> tokens, const Usage& usage) {
  return object(Choice{.tokens = tokens, .opens = true, .closes = true}, usage);
}

std::string OpenAiReply::openingEvents() {
  return chat_ ? event(object(Choice{.opens = true}, std::nullopt)) : "";
}

std::string OpenAiReply::tokenEvent(Token token) {
  return event(object(Choice{.tokens = {&token, 1}}, std::nullopt));
}

std::string OpenAiReply::closingEvents(const Usage& usage) {
  std::string events = event(object(Choice{.closes = true}, std::nullopt));
  if (include_usage_) {
    events += event(object(std::nullopt, usage));
  }
  return events + kDoneEvent;
}

std::string OpenAiReply::errorEvents(const ApiError& error) {
  return event(errorBody(error)) + kDoneEvent;
}

std::string OpenAiReply::object(const std::optional<Choice>& choice,
                                const std::optional<Usage>& usage) {
  const std::string_view chat_type = stream_ ? "chat.completion.chunk" : "chat.completion";
  Writer writer;
  writer.text("id", id_);
  writer.text("object", chat_ ? chat_type : "text_completion");
  writer.number("created", created_);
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
    writeUsage(writer, *usage);
  }
  return writer.finish();
}

void OpenAiReply::writeChoice(Writer& writer, const Choice& choice) {
  writer.number("index", 0);
  if (chat_) {
    writer.object(stream_ ? "delta" : "message", [&] {
      if (choice.opens) {
        writer.text("role", "assistant");
      }
      if (choice.opens || !choice.tokens.empty()) {
        writer.text("content", textOf(choice.tokens));
      }
    });
  } else {
    writer.text("text", textOf(choice.tokens));
    writePromptIdsOnce(writer);
  }
  if (return_token_ids_ && !choice.tokens.empty()) {
    writer.ids("token_ids", choice.tokens);
  }
  writer.null("logprobs");
  if (choice.closes) {
    writer.text("finish_reason", finish_reason_);
  } else {
    writer.null("finish_reason");
  }
}

void OpenAiReply::writePromptIdsOnce(Writer& writer) {
  if (!unsent_prompt_ids_.empty()) {
    writer.ids("prompt_token_ids", unsent_prompt_ids_);
    unsent_prompt_ids_.clear();
  }
}

} // namespace warmgate::sim
