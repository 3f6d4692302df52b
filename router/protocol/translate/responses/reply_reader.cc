#include <set>

#include "router/hash.h"
#include "router/protocol/translate/responses/responses.h"

namespace warmgate::router::translation::responses {
namespace {

// llama-server numbers no item, and some servers give one an id that differs from event to event.
const std::string& keyOf(const Json& event) {
  const Json& item = event["item"];
  return !event["output_index"].isNull() ? event["output_index"].text
         : !event["item_id"].isNull()    ? event["item_id"].text
                                         : item[item["id"].isNull() ? "call_id" : "id"].text;
}

class ResponsesReplyReader final : public ReplyReader {
public:
  bool readBody(const Json& body, Answer& answer) override {
    answer.model = body["model"].text;
    readItems(body, answer);
    readEnd(body, answer);
    return body["output"].is(Json::Kind::Array);
  }

  bool readEvent(const Json& event, Answer& answer) override {
    const std::string& type = event["type"].text;
    const Json& item = event["item"];
    answer.model = answer.model.empty() ? event["response"]["model"].text : answer.model;
    if (type.ends_with(".delta")) {
      readDelta(type, keyOf(event), event["delta"].text, answer);
    } else if (type == "response.reasoning_summary_part.added") {
      answer.addReasoning(event["summary_index"].count() > 0 ? "\n\n" : "");
    } else if (type == "response.output_item.added" && item["type"].text == "function_call") {
      answer.addToCall(keyOf(event), item["call_id"].text, item["name"].text, "");
    } else if (type == "response.output_item.done") {
      readItem(item, keyOf(event), answer);
    } else if (type == "response.completed" || type == "response.incomplete") {
      if (answer.blocks().empty()) {
        readItems(event["response"], answer);
      }
      readEnd(event["response"], answer);
      return true;
    }
    return false;
  }

private:
  void readDelta(std::string_view type, std::string_view key, std::string_view delta,
                 Answer& answer) {
    if (type == "response.output_text.delta" || type == "response.refusal.delta") {
      answer.addText(delta);
      answer.stop = type == "response.refusal.delta" ? Stop::Refusal : answer.stop;
    } else if (type == "response.function_call_arguments.delta") {
      answer.addToCall(key, "", "", delta);
    } else if (type.starts_with("response.reasoning")) {
      answer.addReasoning(delta);
    }
    if (!delta.empty() && streamed_.size() < Answer::kMaxBlocks) {
      streamed_.insert(openHash(key));
    }
  }

  void readItems(const Json& response, Answer& answer) {
    size_t index = 0;
    for (const Json& item : response["output"].items) {
      readItem(item, std::to_string(index++), answer);
    }
  }

  // An item that is done repeats whatever its deltas have said.
  void readItem(const Json& item, std::string_view key, Answer& answer) {
    const std::string& type = item["type"].text;
    const bool is_new = !streamed_.contains(openHash(key));
    if (type == "function_call") {
      if (is_new) {
        answer.addToCall(key, item["call_id"].text, item["name"].text, "");
      }
      answer.closeCall(key, item["arguments"].text);
    } else if (type == "reasoning") {
      const Json& parts = item[item["content"].items.empty() ? "summary" : "content"];
      for (size_t i = 0; is_new && i < parts.items.size(); ++i) {
        answer.addReasoning((i > 0 ? "\n\n" : "") + parts.items[i]["text"].text);
      }
      answer.sealReasoning({Seal::Kind::Encrypted, item["encrypted_content"].text});
    } else if (type != "message") {
      answer.fail("its answer has a kind of item that cannot be translated");
    } else if (is_new) {
      for (const Json& part : item["content"].items) {
        answer.addText(part["text"].text + part["refusal"].text);
        answer.stop = part["refusal"].text.empty() ? answer.stop : Stop::Refusal;
      }
    }
  }

  static void readEnd(const Json& response, Answer& answer) {
    if (response["status"].text == "incomplete") {
      const bool is_filtered = response["incomplete_details"]["reason"].text == "content_filter";
      answer.stop = is_filtered ? Stop::Refusal : Stop::Length;
    }
    if (const auto tokens =
            response["usage"]["output_tokens_details"]["reasoning_tokens"].count()) {
      answer.tokens.reasoning = *tokens;
    }
  }

  std::set<uint64_t> streamed_; // Hashes of the keys of the items that have had deltas.
};

} // namespace

std::unique_ptr<ReplyReader> replyReader() {
  return std::make_unique<ResponsesReplyReader>();
}

} // namespace warmgate::router::translation::responses
