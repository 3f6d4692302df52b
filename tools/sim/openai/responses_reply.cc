#include <algorithm>
#include <utility>

#include "tools/sim/openai/openai.h"

namespace warmgate::sim {
namespace {

constexpr std::string_view kInProgress = "in_progress";

std::string textPart(std::string_view text) {
  JsonWriter writer;
  writer.text("type", "output_text");
  writer.text("text", text);
  writer.raw("annotations", "[]");
  writer.raw("logprobs", "[]");
  return writer.finish();
}

class ResponsesReply final : public Reply {
public:
  ResponsesReply(Request& request, ReplyLabel label, ResponseStore& store)
      : Reply(std::move(label)), store_(store), conversation_(std::move(request.conversation)),
        owner_(request.caller.credential), model_(request.model_name), tool_(request.forced_tool),
        id_("resp_" + label_.unique), item_id_((tool_.empty() ? "msg_" : "fc_") + label_.unique),
        final_status_(request.ends_at_limit ? "incomplete" : "completed"),
        reports_writes_(request.model.caching == Caching::Breakpoints),
        has_output_(request.job.output_tokens > 0) {}

  std::string wholeBody(std::span<const Token> tokens, const Usage& usage) override {
    const std::string output = has_output_ ? item(final_status_, answer(tokens)) : "";
    std::string body = response(final_status_, output, &usage);
    if (conversation_.store) {
      if (auto parsed = Json::parse(output)) {
        conversation_.items.push_back(std::move(*parsed));
      }
      store_.add({id_, owner_, body, std::move(conversation_.items)});
    }
    return body;
  }

  std::string openingEvents() override {
    const std::string begun = response(kInProgress, {}, nullptr);
    const std::string created = responseEvent("created", begun);
    return created + responseEvent(kInProgress, begun);
  }

  std::string tokenEvents(Token token, const Usage& /*usage*/) override {
    const std::string start = startItemOnce();
    return start + delta(textOf({&token, 1}));
  }

  std::string closingEvents(std::span<const Token> tokens, const Usage& usage) override {
    std::string events;
    if (has_output_) {
      events = startItemOnce();
      events += endItem(answer(tokens));
    }
    return events + responseEvent(final_status_, wholeBody(tokens, usage));
  }

  std::string errorEvents(const ApiError& error) override {
    const std::string events = event("error", [&](JsonWriter& writer) {
      writer.text("code", "server_error");
      writer.text("message", error.message);
      writer.null("param");
    });
    return events + responseEvent("failed", response("failed", {}, nullptr, error.message));
  }

private:
  // Events are numbered as they are made. Never make two in one `+`, whose order is unspecified.
  std::string event(std::string_view type, const auto& write_members) {
    JsonWriter writer;
    writer.text("type", type);
    writer.integer("sequence_number", events_made_++);
    write_members(writer);
    return sseEvent(type, writer.finish());
  }

  std::string responseEvent(std::string_view stage, std::string_view body) {
    return event(std::string("response.").append(stage),
                 [&](JsonWriter& writer) { writer.raw("response", body); });
  }

  std::string itemEvent(std::string_view type, std::string_view body) {
    return event(type, [&](JsonWriter& writer) {
      writer.integer("output_index", 0);
      writer.raw("item", body);
    });
  }

  void writePlace(JsonWriter& writer) const {
    writer.text("item_id", item_id_);
    writer.integer("output_index", 0);
    if (tool_.empty()) {
      writer.integer("content_index", 0);
    }
  }

  std::string partEvent(std::string_view type, std::string_view text) {
    return event(type, [&](JsonWriter& writer) {
      writePlace(writer);
      writer.raw("part", textPart(text));
    });
  }

  std::string answerEvent(std::string_view stage, std::string_view key, std::string_view text) {
    std::string type =
        tool_.empty() ? "response.output_text." : "response.function_call_arguments.";
    return event(type.append(stage), [&](JsonWriter& writer) {
      writePlace(writer);
      writer.text(key, text);
      if (tool_.empty()) {
        writer.raw("logprobs", "[]");
      }
    });
  }

  std::string delta(std::string_view text) { return answerEvent("delta", "delta", text); }

  std::string startItemOnce() {
    if (std::exchange(item_started_, true)) {
      return {};
    }
    const std::string added = itemEvent("response.output_item.added", item(kInProgress, {}));
    return added +
           (tool_.empty() ? partEvent("response.content_part.added", {}) : delta(kToolInputStart));
  }

  std::string endItem(std::string_view text) {
    std::string events;
    if (tool_.empty()) {
      events = answerEvent("done", "text", text);
      events += partEvent("response.content_part.done", text);
    } else {
      events = delta(kToolInputEnd);
      events += answerEvent("done", "arguments", text);
    }
    return events + itemEvent("response.output_item.done", item(final_status_, text));
  }

  std::string answer(std::span<const Token> tokens) const {
    return tool_.empty() ? textOf(tokens) : toolInput(tokens);
  }

  std::string item(std::string_view status, std::string_view text) const {
    JsonWriter writer;
    writer.text("id", item_id_);
    writer.text("status", status);
    if (tool_.empty()) {
      writer.text("type", "message");
      writer.text("role", "assistant");
      writer.array("content", [&] { writer.rawItem(status == kInProgress ? "" : textPart(text)); });
    } else {
      writer.text("type", "function_call");
      writer.text("call_id", "call_" + label_.unique);
      writer.text("name", tool_);
      writer.text("arguments", text);
    }
    return writer.finish();
  }

  std::string response(std::string_view status, std::string_view output, const Usage* usage,
                       std::string_view failure = {}) const {
    JsonWriter writer;
    writer.text("id", id_);
    writer.text("object", "response");
    writer.integer("created_at", label_.created);
    writer.text("status", status);
    writer.text("model", model_);
    if (failure.empty()) {
      writer.null("error");
    } else {
      writer.object("error", [&] {
        writer.text("code", "server_error");
        writer.text("message", failure);
      });
    }
    writer.raw("incomplete_details",
               status == "incomplete" ? R"({"reason":"max_output_tokens"})" : "null");
    writer.array("output", [&] { writer.rawItem(output); });
    writeSettings(writer);
    if (usage != nullptr) {
      writer.object("usage", [&] { writeUsage(writer, *usage); });
    } else {
      writer.null("usage");
    }
    return writer.finish();
  }

  void writeSettings(JsonWriter& writer) const {
    const std::vector<Json>& echoed = conversation_.echoed;
    for (const Json& setting : echoed) {
      writer.raw(setting.key, setting.compact());
    }
    for (const auto& [key, usual] :
         {std::pair("parallel_tool_calls", "true"), std::pair("tool_choice", R"("auto")"),
          std::pair("tools", "[]")}) {
      if (std::ranges::find(echoed, key, &Json::key) == echoed.end()) {
        writer.raw(key, usual);
      }
    }
    writer.boolean("store", conversation_.store);
  }

  void writeUsage(JsonWriter& writer, const Usage& usage) const {
    writer.integer("input_tokens", usage.prompt_tokens);
    writer.object("input_tokens_details", [&] {
      writer.integer("cached_tokens", usage.cache.read);
      writer.integer("cache_write_tokens", reports_writes_ ? usage.cache.written : 0);
      if (reports_writes_) {
        writer.object("cache_write_tokens_details", [&] {
          writer.integer("ttl_30m_tokens", usage.cache.written - usage.cache.written_long);
          writer.integer("ttl_12h_tokens", usage.cache.written_long);
        });
      }
    });
    writer.integer("output_tokens", usage.output_tokens);
    writer.raw("output_tokens_details", R"({"reasoning_tokens":0})");
    writer.integer("total_tokens", usage.prompt_tokens + usage.output_tokens);
  }

  ResponseStore& store_;
  Request::Conversation conversation_;
  std::string owner_;
  std::string model_;
  std::string tool_;
  std::string id_;
  std::string item_id_;
  std::string_view final_status_;
  bool reports_writes_;
  bool has_output_;
  bool item_started_ = false;
  uint64_t events_made_ = 0;
};

} // namespace

std::unique_ptr<Reply> makeResponsesReply(Request& request, ReplyLabel label,
                                          ResponseStore& store) {
  return std::make_unique<ResponsesReply>(request, std::move(label), store);
}

} // namespace warmgate::sim
