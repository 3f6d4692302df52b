#include <algorithm>
#include <cstring>
#include <map>

#include <fmt/format.h>

#include "config/base/json_reader.h"
#include "config/base/json_writer.h"
#include "router/protocol/breakpoints.h"
#include "router/protocol/dialect.h"
#include "router/protocol/rewrite/rewrite.h"

namespace warmgate::router {
namespace {

using Speaker = MessageLayout::Speaker;

// Many chat templates refuse a conversation that does not end with the user.
constexpr std::string_view kClosingTurn = R"({"role":"user","content":"."})";
// OpenAI refuses the format `json_object` unless a message has that word.
constexpr std::string_view kJsonTurn = R"({"role":"user","content":"json"})";

// The tool calls that have no result yet. Providers refuse a conversation that leaves one open.
class OpenToolCalls {
public:
  explicit OpenToolCalls(const Dialect& dialect) : dialect_(dialect) {}

  // Each id stands once in its call and once in its result.
  void read(std::string_view message) {
    bool is_custom = false;
    std::vector<std::string> ids;
    readJson(message, [&](const JsonField& field) {
      is_custom = is_custom || (field.path == "type" && field.text == "custom_tool_call");
      if (dialect_.isToolCallId(field.path) && field.kind == JsonField::Kind::String) {
        ids.emplace_back(field.text);
      }
    });
    for (const std::string& id : ids) {
      if (open_.erase(id) == 0) {
        open_[id] = is_custom;
      }
    }
  }

  // A result for each, after a comma: content blocks for Anthropic, and otherwise messages.
  std::string results() const {
    std::string text;
    for (const auto& [id, is_custom] : open_) {
      text += "," + dialect_.toolResult(id, is_custom);
    }
    return text;
  }

private:
  const Dialect& dialect_;
  std::map<std::string, bool> open_; // With whether its tool is a custom one.
};

// Writes the preamble and the messages of a prefix.
class Conversation {
public:
  Conversation(std::string_view body, const BodyLayout& layout, Prefix prefix)
      : body_(body), layout_(layout), dialect_(dialectOf(layout.api)),
        last_(prefix.prompt->pieceAt(prefix.length - 1)), kept_(prefix.length - last_.start),
        first_(layout.has_preamble ? 1 : 0),
        cuts_(last_.kind == Piece::Kind::Text || last_.kind == Piece::Kind::Media ||
              last_.kind == Piece::Kind::Block),
        // A message of which only the role is shared is left out.
        count_(last_.message + (cuts_ || last_.kind == Piece::Kind::ToolCalls ? 1 : 0)) {}

  // Nothing may follow a prefix that relies on the marker which a provider puts at the end.
  void appendTo(std::string& out, bool may_add_turn, bool must_say_json) const {
    if (first_ > 0 && count_ > 0) {
      out += message(0) + ",";
    }
    out += fmt::format(R"("{}":[)", dialect_.prompt_key);
    // In Messages, a system turn after the first turn ends the list or leads to the assistant's.
    const bool ends_with_system =
        dialect_.isAnthropic() && count_ > first_ + 1 && speaker(count_ - 1) == Speaker::System;
    may_add_turn = may_add_turn && !ends_with_system;
    const std::string results = may_add_turn ? missingResults() : "";
    const bool ends_with_user = count_ > first_ && speaker(count_ - 1) == Speaker::User;
    const bool joins_results = dialect_.isAnthropic() && ends_with_user && !last_.part.empty();
    std::string turns;
    for (size_t i = first_; i < count_; ++i) {
      turns += "," + message(i, joins_results ? results : "");
    }
    if (!dialect_.isAnthropic()) {
      turns += results;
    }
    if (dialect_.isAnthropic() && !results.empty() && !joins_results) {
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
    OpenToolCalls open(dialect_);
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
      text += last_.text().substr(0, kept_);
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
  const Dialect& dialect_;
  const Piece& last_;
  size_t kept_;  // Of `last_`.
  size_t first_; // The first message after the preamble.
  bool cuts_;
  size_t count_; // Of the messages that are kept, in whole or in part.
};

void appendCompletionPrompt(std::string& out, Prefix prefix) {
  const Piece& piece = prefix.prompt->pieces().back();
  const std::string_view kept =
      piece.text().substr(0, std::max(prefix.length, piece.start) - piece.start);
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

// The edits that depend on the prompt are made as they would be to a client's body.
std::string withPromptEdits(std::string body, Api api, const Edits& edits) {
  static const Hasher hasher("only positions matter here");
  const std::string_view text = padForScan(body);
  auto scan = scanBody(api, text, hasher);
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

std::string prewarmBody(std::string_view body, const BodyLayout& layout, Prefix prefix,
                        const Edits& edits, const Recipient& recipient) {
  const Dialect& dialect = dialectOf(layout.api);
  std::string out = R"({"model":)";
  out.append(edits.model.empty() ? layout.model.in(body) : quoteJson(edits.model)).append(",");
  const auto add_member = [&out](std::string_view member) {
    out.append(member).append(member.empty() ? "" : ",");
  };
  for (const Span& setting : layout.settings) {
    const bool is_replaced = !edits.cache_salt.empty() && setting.end == layout.cache_salt.end;
    add_member(is_replaced ? "" : setting.in(body));
  }
  if (!edits.cache_salt.empty()) {
    out.append(R"("cache_salt":)").append(edits.cache_salt).append(",");
  }
  // Chat takes metadata only for a completion that is stored, and a pre-warm never is.
  add_member(dialect.metadata_needs_store && layout.stores ? "" : layout.metadata.in(body));

  const bool at_breakpoints = recipient.rules.at_breakpoints;
  const bool automatic =
      at_breakpoints && prefix.length == automaticBreakpoint(*prefix.prompt, layout);
  // An automatic marker that is not the prefix's own would have the closing turn cached, at a
  // price.
  add_member(at_breakpoints ? dialect.prewarmCacheSetting(body, layout, automatic)
                            : layout.cache_setting.in(body));
  if (!dialect.has_messages) {
    appendCompletionPrompt(out, prefix);
  } else {
    Conversation(body, layout, prefix)
        .appendTo(out, !automatic,
                  layout.wants_json_object &&
                      recipient.profile().provider == config::ApiFamily::OpenAi);
  }
  out += "," + dialect.prewarmOutputLimit(layout, recipient);
  out += edits.slot ? fmt::format(R"(,"id_slot":{}}})", *edits.slot) : "}";
  return edits.mark || edits.strips_attribution ? withPromptEdits(std::move(out), layout.api, edits)
                                                : out;
}

} // namespace warmgate::router
