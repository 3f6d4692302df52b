#include "router/api/rewrite.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

namespace warmgate::router {
namespace {

// Many chat templates refuse a conversation that does not end with the user.
constexpr std::string_view kClosingTurn = R"({"role":"user","content":"."})";

// The message of `last`, ending with the first `kept` bytes of that piece.
void appendCutMessage(std::string& out, std::string_view body, const MessageLayout& message,
                      const Piece& last, size_t kept) {
  const bool in_parts = last.part_end != 0;
  const size_t piece_end = in_parts ? last.part_end : message.content.end;
  if (last.kind == Piece::Kind::Text) {
    out += Span{message.whole.begin, last.source.begin}.in(body);
    out += last.text.substr(0, kept);
    out += Span{last.source.end, piece_end}.in(body);
  } else {
    out += Span{message.whole.begin, piece_end}.in(body);
  }
  out += in_parts ? "]" : "";
  out += Span{message.content.end, message.whole.end}.in(body);
}

void appendMessages(std::string& out, std::string_view body, const BodyLayout& layout,
                    Prefix prefix) {
  const Piece& last = prefix.prompt->pieceAt(prefix.length - 1);
  const bool cut = last.kind == Piece::Kind::Text || last.kind == Piece::Kind::Media;
  // A message of which only the role is shared is left out.
  const size_t whole_messages = last.message + (last.kind == Piece::Kind::ToolCalls ? 1 : 0);
  const size_t messages = whole_messages + (cut ? 1 : 0);
  out += R"("messages":[)";
  for (size_t i = 0; i < whole_messages; ++i) {
    out.append(layout.messages[i].whole.in(body)).append(",");
  }
  if (cut) {
    appendCutMessage(out, body, layout.messages[last.message], last, prefix.length - last.start);
    out += ',';
  }
  if (messages > 0 && layout.messages[messages - 1].from_user) {
    out.pop_back();
  } else {
    out += kClosingTurn;
  }
  out += ']';
}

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

} // namespace

std::vector<std::string_view> splice(std::string_view body, const BodyLayout& layout,
                                     const Edits& edits, TextStore& store) {
  struct Replacement {
    Span span;
    std::string_view text;
  };
  std::vector<Replacement> replacements;
  if (!edits.model.empty()) {
    replacements.push_back({layout.model, store.emplace_front(quoteJson(edits.model))});
  }
  if (edits.slot && layout.id_slot.empty()) {
    replacements.push_back({{layout.closing_brace, layout.closing_brace},
                            store.emplace_front(fmt::format(R"(,"id_slot":{})", *edits.slot))});
  } else if (edits.slot) {
    replacements.push_back({layout.id_slot, store.emplace_front(std::to_string(*edits.slot))});
  }
  std::sort(replacements.begin(), replacements.end(),
            [](const Replacement& a, const Replacement& b) { return a.span.begin < b.span.begin; });

  std::vector<std::string_view> slices;
  size_t taken = 0;
  for (const Replacement& replacement : replacements) {
    slices.push_back(Span{taken, replacement.span.begin}.in(body));
    slices.push_back(replacement.text);
    taken = replacement.span.end;
  }
  slices.push_back(body.substr(taken));
  return slices;
}

std::string prewarmBody(Api api, std::string_view body, const BodyLayout& layout, Prefix prefix,
                        const Edits& edits) {
  std::string out = R"({"model":)";
  out.append(edits.model.empty() ? layout.model.in(body) : quoteJson(edits.model)).append(",");
  for (const Span& setting : layout.settings) {
    out.append(setting.in(body)).append(",");
  }
  if (api == Api::Chat) {
    appendMessages(out, body, layout, prefix);
  } else {
    appendCompletionPrompt(out, prefix);
  }
  // Models that want the newer name refuse the older one.
  out += layout.limits_completion_tokens ? R"(,"max_completion_tokens":1)" : R"(,"max_tokens":1)";
  if (edits.slot) {
    out += fmt::format(R"(,"id_slot":{})", *edits.slot);
  }
  return out + '}';
}

} // namespace warmgate::router
