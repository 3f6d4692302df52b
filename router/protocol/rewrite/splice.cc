#include <algorithm>

#include <fmt/format.h>

#include "config/base/json_writer.h"
#include "router/protocol/dialect.h"
#include "router/protocol/rewrite/own_seals.h"
#include "router/protocol/rewrite/rewrite.h"
#include "router/protocol/rewrite/turns.h"

namespace warmgate::router {
namespace {

struct Replacement {
  Span span;
  std::string_view text;
};
using Replacements = std::vector<Replacement>;

Span at(size_t offset) {
  return {offset, offset};
}

// Each member is removed with the comma before it or, if that is gone, the one after it. A form's
// part is removed with its line end.
void dropMembers(Replacements& out, std::vector<Span> members, std::string_view body,
                 bool is_form) {
  std::ranges::sort(members, {}, &Span::begin);
  size_t taken = 0;
  for (Span member : members) {
    if (member.begin < taken) {
      continue; // It is listed twice.
    }
    const size_t before = body.find_last_not_of(" \t\r\n", member.begin - 1);
    if (is_form) {
      member.end += 2;
    } else if (body[before] == ',' && before >= taken) {
      member.begin = before;
    } else if (const size_t after = body.find_first_not_of(" \t\r\n", member.end);
               body[after] == ',') {
      member.end = after + 1;
    }
    out.push_back({member, ""});
    taken = member.end;
  }
}

void foldSystemTurns(Replacements& out, std::string_view body) {
  using Type = JsonWalker::Type;
  bool is_late = false;
  const auto read_turn = [&](JsonWalker& json, JsonWalker::Value& turn) {
    bool is_system = false;
    const bool good = json.members(turn, [&](JsonWalker::Member& member) {
      if (member.key != "role" || !JsonWalker::is(member.value, Type::string)) {
        return json.skip(member.value);
      }
      const size_t begin = json.beginOf(member.value);
      std::string_view role;
      const bool read = json.text(member.value, role);
      is_system = role == "system" || role == "developer";
      if (is_system && is_late) {
        out.push_back({{begin, json.lastEnd()}, R"("user")"});
      }
      return read;
    });
    is_late = is_late || !is_system;
    return good;
  };
  forEachTurn(body, read_turn);
}

void addMarker(Replacements& out, const BodyLayout& layout, Prefix prefix, TextStore& store) {
  const Piece& piece = prefix.prompt->pieceAt(prefix.length - 1);
  const bool splits = prefix.length < piece.end();
  if (!splits && piece.marker != CacheControl::None) {
    return;
  }
  const Dialect& dialect = dialectOf(layout.api);
  const std::string_view marker = dialect.markerMember(layout, prefix);
  const std::string_view open_part =
      store.emplace_front(fmt::format(R"({{"type":"{}","text":")", dialect.text_part_type));
  const auto insert = [&out](size_t offset, std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) {
      out.push_back({at(offset), text});
    }
  };
  const std::string_view head = piece.text().substr(0, prefix.length - piece.start);
  const std::string_view tail = piece.text().substr(head.size());
  if (!piece.part.empty() && !splits) {
    insert(piece.part.end - 1, {marker});
  } else if (!piece.part.empty()) {
    insert(piece.part.begin, {open_part, head, "\"", marker, "},"});
    out.push_back({piece.source, tail});
  } else {
    const Span quoted{piece.source.begin - 1, piece.source.end + 1};
    insert(quoted.begin, {layout.bare_input ? R"([{"role":"user","content":[)" : "[", open_part,
                          head, "\"", marker, "}"});
    if (splits) {
      insert(quoted.begin, {",", open_part, tail, "\"}"});
    }
    out.push_back({quoted, layout.bare_input ? "]}]" : "]"});
  }
}

} // namespace

std::vector<std::string_view> splice(std::string_view body, const BodyLayout& layout,
                                     const Edits& edits, TextStore& store) {
  Replacements replacements;
  LegEdits leg = edits.leg != nullptr ? editsFor(*edits.leg, body) : LegEdits();
  if (!leg.added.empty()) {
    replacements.push_back({at(leg.front), store.emplace_front(std::move(leg.added))});
  }
  if (edits.drops_steering) {
    leg.dropped.insert(leg.dropped.end(), layout.steering.begin(), layout.steering.end());
    if (!edits.slot && !layout.id_slot.empty()) {
      replacements.push_back({layout.id_slot, "-1"}); // Any slot.
    }
  }
  if (edits.drops_own_seals) {
    std::ranges::copy(findOwnSeals(body), std::back_inserter(leg.dropped));
  }
  dropMembers(replacements, std::move(leg.dropped), body, layout.is_form);
  if (!edits.model.empty() && !layout.model.empty()) {
    replacements.push_back(
        {layout.model, store.emplace_front(layout.is_form ? edits.model : quoteJson(edits.model))});
  }
  if (edits.slot && layout.id_slot.empty()) {
    replacements.push_back({at(layout.closing_brace),
                            store.emplace_front(fmt::format(R"(,"id_slot":{})", *edits.slot))});
  } else if (edits.slot) {
    replacements.push_back({layout.id_slot, store.emplace_front(std::to_string(*edits.slot))});
  }
  if (!edits.cache_salt.empty() && !layout.cache_salt.empty()) {
    replacements.push_back({layout.cache_salt, store.emplace_front(edits.cache_salt)});
  } else if (!edits.cache_salt.empty()) {
    replacements.push_back(
        {at(layout.closing_brace),
         store.emplace_front(std::string(R"(,"cache_salt":)").append(edits.cache_salt))});
  }
  if (edits.strips_attribution && !layout.attribution.empty()) {
    replacements.push_back({layout.attribution, ""});
  }
  if (edits.folds_system_turns) {
    foldSystemTurns(replacements, body);
  }
  if (edits.asks_usage) {
    replacements.push_back({layout.usage_request.span, layout.usage_request.text});
  }
  if (edits.mark) {
    addMarker(replacements, layout, *edits.mark, store);
  }
  std::ranges::stable_sort(replacements, {},
                           [](const Replacement& next) { return next.span.begin; });

  std::vector<std::string_view> slices;
  size_t taken = 0;
  for (const Replacement& replacement : replacements) {
    slices.push_back(Span{taken, replacement.span.begin}.in(body));
    slices.push_back(replacement.text);
    taken = replacement.span.end;
  }
  slices.push_back(body.substr(taken));
  std::erase(slices, "");
  return slices;
}

std::string edited(std::string body, const Edits& edits) {
  TextStore store;
  return fmt::to_string(fmt::join(splice(padForScan(body), {}, edits, store), ""));
}

} // namespace warmgate::router
