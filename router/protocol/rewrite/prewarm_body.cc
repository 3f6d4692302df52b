#include <algorithm>
#include <cstring>
#include <map>

#include <fmt/format.h>

#include "router/protocol/breakpoints.h"
#include "config/base/json_reader.h"
#include "router/protocol/rewrite/rewrite.h"

namespace warmgate::router {
namespace {

using config::EngineKind;
using Speaker = MessageLayout::Speaker;

// Many chat templates refuse a conversation that does not end with the user.
constexpr std::string_view kClosingTurn = R"({"role":"user","content":"."})";
// OpenAI refuses the format `json_object` unless a message has that word.
constexpr std::string_view kJsonTurn = R"({"role":"user","content":"json"})";
constexpr size_t kLeastOpenAiOutput = 16;

// The tool calls that have no result yet. Providers refuse a conversation that leaves one open.
class OpenToolCalls {
public:
  explicit OpenToolCalls(Api api) : api_(api) {}

  // Each id stands once in its call and once in its result.
  void read(std::string_view message) {
    bool is_custom = false;
    std::vector<std::string> ids;
    readJson(message, [&](const JsonField& field) {
      is_custom = is_custom || (field.path == "type" && field.text == "custom_tool_call");
      if (isId(field.path) && field.kind == JsonField::Kind::String) {
        ids.emplace_back(field.text);
      }
    });
    for (const std::string& id : ids) {
      if (open_.erase(id) == 0) {
        open_[id] = is_custom ? "custom_tool_call_output" : "function_call_output";
      }
    }
  }

  // A result for each, after a comma: content blocks for Anthropic, and otherwise messages.
  std::string results() const {
    std::string text;
    for (const auto& [id, output_type] : open_) {
      if (api_ == Api::Messages) {
        text += R"(,{"type":"tool_result","content":".","tool_use_id":)";
      } else if (api_ == Api::Responses) {
        text += fmt::format(R"(,{{"type":"{}","output":".","call_id":)", output_type);
      } else {
        text += R"(,{"role":"tool","content":".","tool_call_id":)";
      }
      text += quoteJson(id) + "}";
    }
    return text;
  }

private:
  bool isId(std::string_view path) const {
    if (api_ == Api::Messages) {
      return path == "content.id" || path == "content.tool_use_id";
    }
    return api_ == Api::Responses ? path == "call_id"
                                  : path == "tool_calls.id" || path == "tool_call_id";
  }

  Api api_;
  std::map<std::string, std::string_view> open_; // With the type of its result in Responses.
};

// Writes the preamble and the messages of a prefix.
class Conversation {
public:
  Conversation(std::string_view body, const BodyLayout& layout, Prefix prefix)
      : body_(body), layout_(layout), last_(prefix.prompt->pieceAt(prefix.length - 1)),
        kept_(prefix.length - last_.start), first_(layout.has_preamble ? 1 : 0),
        cuts_(last_.kind == Piece::Kind::Text || last_.kind == Piece::Kind::Media ||
              last_.kind == Piece::Kind::Block),
        // A message of which only the role is shared is left out.
        count_(last_.message + (cuts_ || last_.kind == Piece::Kind::ToolCalls ? 1 : 0)) {}

  // Nothing may follow a prefix that relies on the marker which a provider puts at the end.
  void appendTo(std::string& out, bool may_add_turn, bool must_say_json) const {
    if (first_ > 0 && count_ > 0) {
      out += message(0) + ",";
    }
    out += layout_.api == Api::Responses ? R"("input":[)" : R"("messages":[)";
    // In Messages, a system turn after the first turn ends the list or leads to the assistant's.
    const bool ends_with_system = layout_.api == Api::Messages && count_ > first_ + 1 &&
                                  speaker(count_ - 1) == Speaker::System;
    may_add_turn = may_add_turn && !ends_with_system;
    const std::string results = may_add_turn ? missingResults() : "";
    const bool ends_with_user = count_ > first_ && speaker(count_ - 1) == Speaker::User;
    const bool joins_results =
        layout_.api == Api::Messages && ends_with_user && !last_.part.empty();
    std::string turns;
    for (size_t i = first_; i < count_; ++i) {
      turns += "," + message(i, joins_results ? results : "");
    }
    if (layout_.api != Api::Messages) {
      turns += results;
    }
    if (layout_.api == Api::Messages && !results.empty() && !joins_results) {
      turns += R"(,{"role":"user","content":[)" + results.substr(1) + "]}";
    } else if (turns.empty() || (may_add_turn && (!ends_with_user || must_say_json))) {
      turns.append(",").append(layout_.wants_json_object ? kJsonTurn : kClosingTurn);
    }
    out.append(turns, 1).append("]");
  }

private:
  Speaker speaker(size_t index) const { return layout_.messages[index].speaker; }

  std::string missingResults() const {
    size_t from = count_;
    while (from > first_ && speaker(from - 1) != Speaker::Assistant) {
      --from;
    }
    if (from == first_) {
      return "";
    }
    while (from > first_ && speaker(from - 1) == Speaker::Assistant) {
      --from;
    }
    OpenToolCalls open(layout_.api);
    for (size_t i = from; i < count_; ++i) {
      open.read(message(i));
    }
    return open.results();
  }

  // `more_parts` go into the message that is cut.
  std::string message(size_t index, std::string_view more_parts = "") const {
    const MessageLayout& where = layout_.messages[index];
    std::string text = cuts_ && index == last_.message ? cutMessage(where, more_parts)
                                                       : std::string(where.whole.in(body_));
    return layout_.bare_input && index >= first_ ? R"({"role":"user","content":)" + text + "}"
                                                 : text;
  }

  std::string cutMessage(const MessageLayout& where, std::string_view more_parts) const {
    const bool in_parts = !last_.part.empty();
    const size_t piece_end = in_parts ? last_.part.end : where.content.end;
    std::string text;
    if (last_.kind == Piece::Kind::Text) {
      text += Span{where.whole.begin, last_.source.begin}.in(body_);
      text += last_.text.substr(0, kept_);
      text += Span{last_.source.end, piece_end}.in(body_);
    } else {
      text += Span{where.whole.begin, piece_end}.in(body_);
    }
    if (in_parts) {
      text.append(more_parts).append("]");
    }
    return text.append(Span{where.content.end, where.whole.end}.in(body_));
  }

  std::string_view body_;
  const BodyLayout& layout_;
  const Piece& last_;
  size_t kept_;  // Of `last_`.
  size_t first_; // The first message after the preamble.
  bool cuts_;
  size_t count_; // Of the messages that are kept, in whole or in part.
};

void appendCompletionPrompt(std::string& out, Prefix prefix) {
  const Piece& piece = prefix.prompt->pieces().back();
  const std::string_view kept =
      piece.text.substr(0, std::max(prefix.length, piece.start) - piece.start);
  if (piece.kind == Piece::Kind::Text) {
    out.append(R"("prompt":")").append(kept).append("\"");
    return;
  }
  out += R"("prompt":[)";
  for (size_t at = 0; at < kept.size(); at += kTokenIdBytes) {
    uint32_t id = 0;
    std::memcpy(&id, kept.data() + at, kTokenIdBytes);
    out.append(at == 0 ? "" : ",").append(fmt::format_int(id).c_str());
  }
  out += ']';
}

std::string outputLimit(const BodyLayout& layout, const Recipient& recipient) {
  const size_t tokens = prewarmOutputTokens(layout, recipient);
  if (layout.api == Api::Responses) {
    // It is required, even where `prewarm` stops all output.
    return fmt::format(R"("store":false,"max_output_tokens":{})",
                       tokens > 0 ? tokens : kLeastOpenAiOutput);
  }
  // OpenAI's reasoning models refuse the older name, and some servers ignore the newer one.
  if (layout.api == Api::Chat &&
      (recipient.engine == EngineKind::OpenAi || recipient.rules.reasons)) {
    return fmt::format(R"("max_completion_tokens":{})", tokens);
  }
  if (layout.api == Api::Chat && layout.limits_completion_tokens) {
    return fmt::format(R"("max_tokens":{0},"max_completion_tokens":{0})", tokens);
  }
  return fmt::format(R"("max_tokens":{})", tokens);
}

// An automatic marker that is not the prefix's own would have the closing turn cached, at a price.
std::string cacheSetting(std::string_view body, const BodyLayout& layout, bool at_breakpoints,
                         bool automatic) {
  if (!at_breakpoints || layout.api == Api::Messages) {
    return std::string(!at_breakpoints || automatic ? layout.cache_setting.in(body) : "");
  }
  return fmt::format(R"("prompt_cache_options":{{"mode":"{}"{}{}}})",
                     automatic ? "implicit" : "explicit",
                     layout.least_lifetime == CacheControl::HalfDay ? R"(,"ttl":"12h")" : "",
                     layout.api == Api::Responses ? R"(,"prewarm":true)" : "");
}

// The edits that depend on the prompt are made as they would be to a client's body.
std::string withPromptEdits(std::string body, Api api, const Edits& edits) {
  static const Hasher hasher("only positions matter here");
  const std::string_view text = padForScan(body);
  Result<ScannedBody> scan = scanBody(api, text, hasher);
  if (!scan || !scan->readable) {
    return std::string(text);
  }
  const Prompt prompt(std::move(scan->pieces), {}, hasher);
  Edits remaining{.strips_attribution = edits.strips_attribution};
  if (edits.mark) {
    remaining.mark = {&prompt, edits.mark->length};
  }
  return fmt::to_string(fmt::join(splice(text, scan->layout, remaining, scan->store), ""));
}

} // namespace

size_t prewarmOutputTokens(const BodyLayout& layout, const Recipient& recipient) {
  const EngineKind engine = recipient.engine;
  if (layout.api == Api::Messages) {
    // These two do not hold the limit to the thinking budget.
    const bool takes_any = engine == EngineKind::LlamaCpp || engine == EngineKind::Sglang;
    return takes_any
               ? 1
               : std::max<size_t>(layout.least_output, engine == EngineKind::Anthropic ? 0 : 1);
  }
  if (layout.api == Api::Responses && recipient.rules.at_breakpoints) {
    return 0;
  }
  if (layout.api == Api::Responses) {
    return engine == EngineKind::LlamaCpp ? 1 : kLeastOpenAiOutput;
  }
  return layout.api == Api::Chat && recipient.rules.reasons ? kLeastOpenAiOutput : 1;
}

std::string prewarmBody(std::string_view body, const BodyLayout& layout, Prefix prefix,
                        const Edits& edits, const Recipient& recipient) {
  std::string out = R"({"model":)";
  out.append(edits.model.empty() ? layout.model.in(body) : quoteJson(edits.model)).append(",");
  const auto add_member = [&out](std::string_view member) {
    out.append(member).append(member.empty() ? "" : ",");
  };
  for (const Span& setting : layout.settings) {
    add_member(setting.in(body));
  }
  // Chat takes metadata only for a completion that is stored, and a pre-warm never is.
  add_member(layout.api == Api::Chat && layout.stores ? "" : layout.metadata.in(body));

  const bool at_breakpoints = recipient.rules.at_breakpoints;
  const bool automatic =
      at_breakpoints && prefix.length == automaticBreakpoint(*prefix.prompt, layout);
  add_member(cacheSetting(body, layout, at_breakpoints, automatic));
  if (layout.api == Api::Completions) {
    appendCompletionPrompt(out, prefix);
  } else {
    Conversation(body, layout, prefix)
        .appendTo(out, !automatic,
                  layout.wants_json_object && recipient.engine == EngineKind::OpenAi);
  }
  out += "," + outputLimit(layout, recipient);
  out += edits.slot ? fmt::format(R"(,"id_slot":{}}})", *edits.slot) : "}";
  return edits.mark || edits.strips_attribution ? withPromptEdits(std::move(out), layout.api, edits)
                                                : out;
}

} // namespace warmgate::router
