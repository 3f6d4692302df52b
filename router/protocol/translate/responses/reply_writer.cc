#include <fmt/format.h>

#include "router/protocol/translate/responses/responses.h"

namespace warmgate::router::translation::responses {
namespace {

using Write = std::function<void(JsonWriter&)>;

// Reasoning goes in a summary, which is what clients show and send back.
void writeTextPart(JsonWriter& json, const Block& block, std::string_view text) {
  json.text("type", block.kind == Block::Kind::Text ? "output_text" : "summary_text");
  json.text("text", text);
  if (block.kind == Block::Kind::Text) {
    json.raw("annotations", "[]");
  }
}

void writeCallItem(JsonWriter& json, const Block& call, std::string_view text) {
  json.text("call_id", call.id);
  if (call.tool.kind == ClientTool::Kind::Search) {
    json.text("type", "tool_search_call");
    json.text("execution", "client");
    json.raw("arguments", asObject(text));
    return;
  }
  const bool is_custom = call.tool.kind == ClientTool::Kind::Custom;
  json.text("type", is_custom ? "custom_tool_call" : "function_call");
  json.text("name", call.tool.name);
  if (!call.tool.in_namespace.empty()) {
    json.text("namespace", call.tool.in_namespace);
  }
  json.text(is_custom ? "input" : "arguments", text);
}

// What the names of a block's events start with. Empty if it has none.
std::string_view eventsOf(const Block& block) {
  if (block.kind != Block::Kind::Call) {
    return block.kind == Block::Kind::Text ? "output_text" : "reasoning_summary_text";
  }
  return block.tool.kind == ClientTool::Kind::Function ? "function_call_arguments"
         : block.tool.kind == ClientTool::Kind::Custom ? "custom_tool_call_input"
                                                       : "";
}

class ResponsesReplyWriter final : public ReplyWriter {
public:
  using ReplyWriter::ReplyWriter;

  std::string body() const override {
    JsonWriter json;
    writeResponse(json, true);
    return json.finish();
  }

  void begin() override {
    for (const std::string_view name : {"created", "in_progress"}) {
      emitEvent(name, [&](JsonWriter& json) {
        json.object("response", [&] { writeResponse(json, false); });
      });
    }
  }

  void open(const Block& block, size_t index) override {
    emitItem("output_item.added", block, index, false);
    emitPart("added", block, index, "");
  }

  void add(const Block& block, size_t index, std::string_view text) override {
    emitText("delta", block, index, "delta", text);
  }

  void close(const Block& block, size_t index) override {
    const std::string_view key = block.kind != Block::Kind::Call                 ? "text"
                                 : block.tool.kind == ClientTool::Kind::Function ? "arguments"
                                                                                 : "input";
    emitText("done", block, index, key, block.text);
    emitPart("done", block, index, block.text);
    emitItem("output_item.done", block, index, true);
  }

  void end() override {
    emitEvent(status(), [&](JsonWriter& json) {
      json.object("response", [&] { writeResponse(json, true); });
    });
  }

private:
  std::string_view status() const {
    const Stop stop = reply_.answer.stop;
    return stop == Stop::Length || stop == Stop::Refusal ? "incomplete" : "completed";
  }

  std::string idOf(const Block& block, size_t index) const {
    const std::string_view kind = block.kind == Block::Kind::Text               ? "msg"
                                  : block.kind == Block::Kind::Reasoning        ? "rs"
                                  : block.tool.kind == ClientTool::Kind::Custom ? "ctc"
                                  : block.tool.kind == ClientTool::Kind::Search ? "tsc"
                                                                                : "fc";
    return fmt::format("{}_{}_{}", kind, reply_.label.id, index);
  }

  void writeOutputItem(JsonWriter& json, const Block& block, size_t index, bool is_done) const {
    json.text("id", idOf(block, index));
    if (block.kind == Block::Kind::Reasoning) {
      json.text("type", "reasoning");
      if (is_done) {
        json.text("encrypted_content", block.seal.wrapped());
      }
    } else {
      const bool is_cut_off = block.isUnfinishedCall() && reply_.answer.stop == Stop::Length;
      json.text("status", !is_done ? "in_progress" : is_cut_off ? "incomplete" : "completed");
    }
    if (block.kind == Block::Kind::Call) {
      writeCallItem(json, block, is_done ? std::string_view(block.text) : "");
      return;
    }
    if (block.kind == Block::Kind::Text) {
      json.text("type", "message");
      json.text("role", "assistant");
    }
    json.list(block.kind == Block::Kind::Text ? "content" : "summary",
              std::span(&block.text, is_done && !block.text.empty() ? 1 : 0),
              [&](const std::string& text) { writeTextPart(json, block, text); });
  }

  void writeResponse(JsonWriter& json, bool is_done) const {
    const Answer& answer = reply_.answer;
    json.text("id", "resp_" + reply_.label.id);
    json.text("object", "response");
    json.integer("created_at", reply_.label.created_s);
    json.text("model", answer.model);
    json.text("status", is_done ? status() : "in_progress");
    json.boolean("store", false);
    for (const auto& [key, value] : reply_.plan.echoes) {
      json.raw(key, value);
    }
    size_t index = 0;
    json.list("output", std::span(answer.blocks()).first(is_done ? answer.blocks().size() : 0),
              [&](const Block& block) { writeOutputItem(json, block, index++, true); });
    if (is_done && status() == "incomplete") {
      json.raw("incomplete_details", answer.stop == Stop::Length
                                         ? R"({"reason":"max_output_tokens"})"
                                         : R"({"reason":"content_filter"})");
    }
    if (is_done) {
      json.object("usage", [&] { writeUsage(json, answer.tokens); });
    }
  }

  static void writeUsage(JsonWriter& json, const TokenCounts& tokens) {
    json.integer("input_tokens", tokens.input);
    json.object("input_tokens_details", [&] {
      json.integer("cached_tokens", tokens.cache_read.value_or(0));
      json.integer("cache_write_tokens", tokens.cache_write.value_or(0));
    });
    json.integer("output_tokens", tokens.output);
    json.object("output_tokens_details",
                [&] { json.integer("reasoning_tokens", tokens.reasoning.value_or(0)); });
    json.integer("total_tokens", tokens.input + tokens.output);
  }

  void emitEvent(std::string_view name, const Write& write) {
    const std::string type = fmt::format("response.{}", name);
    JsonWriter json;
    json.text("type", type);
    json.integer("sequence_number", eventCount());
    write(json);
    emit(type, json.finish());
  }

  void emitItem(std::string_view name, const Block& block, size_t index, bool is_done) {
    emitEvent(name, [&](JsonWriter& json) {
      json.integer("output_index", index);
      json.object("item", [&] { writeOutputItem(json, block, index, is_done); });
    });
  }

  void writePlace(JsonWriter& json, const Block& block, size_t index) const {
    json.text("item_id", idOf(block, index));
    json.integer("output_index", index);
    if (block.kind != Block::Kind::Call) {
      json.integer(block.kind == Block::Kind::Text ? "content_index" : "summary_index", 0);
    }
  }

  void emitPart(std::string_view step, const Block& block, size_t index, std::string_view text) {
    if (block.kind == Block::Kind::Call || block.text.empty()) {
      return;
    }
    const bool is_text = block.kind == Block::Kind::Text;
    emitEvent(fmt::format("{}_part.{}", is_text ? "content" : "reasoning_summary", step),
              [&](JsonWriter& json) {
                writePlace(json, block, index);
                json.object("part", [&] { writeTextPart(json, block, text); });
              });
  }

  void emitText(std::string_view step, const Block& block, size_t index, std::string_view key,
                std::string_view text) {
    if (eventsOf(block).empty() || (block.kind != Block::Kind::Call && text.empty())) {
      return;
    }
    emitEvent(fmt::format("{}.{}", eventsOf(block), step), [&](JsonWriter& json) {
      writePlace(json, block, index);
      json.text(key, text);
      if (block.kind == Block::Kind::Text) {
        json.raw("logprobs", "[]");
      }
    });
  }
};

} // namespace

std::unique_ptr<ReplyWriter> replyWriter(const ReplyWriter::Context& context) {
  return std::make_unique<ResponsesReplyWriter>(context);
}

} // namespace warmgate::router::translation::responses
