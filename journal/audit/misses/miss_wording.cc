#include "journal/audit/misses/miss_wording.h"

#include <fmt/format.h>

#include "journal/audit/counting.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

constexpr std::array<std::string_view, kMissCauses.size()> kMeanings{
    "had not been seen before",
    "had been seen, but lay behind an edit",
    "had been pushed out of the cache",
    "had outlived the cache's lifetime",
    "were lost when an engine restarted or left",
    "were cached at another endpoint",
    "were being computed for another call",
    "repeated, but ended at no cache breakpoint",
    "were believed to be cached",
};

std::string bytesOf(const Edit& edit) {
  int64_t end = edit.offset;
  addTo(end, edit.span);
  return edit.span == 0     ? fmt::format("at byte {}", edit.offset)
         : edit.offset == 0 ? fmt::format("within the first {} bytes", end)
                            : fmt::format("within bytes {} to {}", edit.offset, end);
}

std::string linesOf(const Edit& edit) {
  return edit.first_line == 0 ? ""
         : edit.last_line <= edit.first_line
             ? fmt::format(" (line {})", edit.first_line)
             : fmt::format(" (lines {} to {})", edit.first_line, edit.last_line);
}

} // namespace

std::optional<Edit> editIn(Field miss) {
  const auto* part = std::ranges::find(kEditParts, miss["part"].text());
  if (part == kEditParts.end()) {
    return std::nullopt;
  }
  const auto* kind = std::ranges::find(kEditKinds, miss["edit"].text());
  Edit edit{static_cast<Edit::Part>(part - kEditParts.begin()),
            kind != kEditKinds.end() ? static_cast<Edit::Kind>(kind - kEditKinds.begin())
                                     : Edit::Kind::Other,
            amountOf(miss["message"]), amountOf(miss["offset"]).value_or(0),
            amountOf(miss["span"]).value_or(0)};
  miss["lines"].forEach([&edit](std::string_view, Field line) {
    edit.last_line = amountOf(line).value_or(0);
    edit.first_line = edit.first_line > 0 ? edit.first_line : edit.last_line;
  });
  return edit;
}

void forEachCause(Field miss, const std::function<void(std::string_view, int64_t)>& visit) {
  if (const Field shares = miss["by_cause"]) {
    shares.forEach([&visit](std::string_view cause, Field tokens) {
      visit(cause, amountOf(tokens).value_or(0));
    });
  } else {
    visit(miss["cause"].text(), amountOf(miss["tokens"]).value_or(0));
  }
}

std::string_view meaningOfMiss(std::string_view cause) {
  const auto* found = std::ranges::find(kMissCauses, cause);
  return found != kMissCauses.end() ? kMeanings[found - kMissCauses.begin()] : "had another cause";
}

std::string placeOf(const Edit& edit) {
  switch (edit.part) {
  case Edit::Part::Options:
    return "in an option that the cache depends on";
  case Edit::Part::Tools:
    return edit.kind == Edit::Kind::Reordered ? "in the order of the tools"
                                              : bytesOf(edit) + " of the tools' JSON";
  case Edit::Part::System:
    return bytesOf(edit) + " of the system text" + linesOf(edit);
  case Edit::Part::Messages:
    break;
  }
  return fmt::format("{} of {}{}", bytesOf(edit),
                     edit.message ? fmt::format("messages[{}]", *edit.message) : "the prompt",
                     linesOf(edit));
}

std::string_view adviceOn(const Edit& edit) {
  if (edit.kind == Edit::Kind::Unmarked) {
    return "End a block just before that, and give it a cache marker.";
  }
  switch (edit.part) {
  case Edit::Part::Options:
    return "Keep options such as tool_choice, thinking and the response format the same in a "
           "conversation.";
  case Edit::Part::Tools:
    return edit.kind == Edit::Kind::Reordered
               ? "Sort the tools, and the keys of their schemas."
               : "Send the same tools in every call, with nothing in them that varies.";
  case Edit::Part::System:
    return "Move what varies, such as a time or an id, to the last message.";
  case Edit::Part::Messages:
    break;
  }
  return edit.kind == Edit::Kind::Compacted
             ? "That looks like a compaction: compact seldom, and much at a time."
             : "Add to a conversation's end, and leave its earlier messages as they were.";
}

std::string describeMiss(Field miss) {
  std::vector<std::string> causes;
  forEachCause(miss, [&causes](std::string_view cause, int64_t tokens) {
    causes.push_back(fmt::format("{} {} ({})", tokens, meaningOfMiss(cause), printable(cause)));
  });
  std::string text =
      fmt::format("{} the cache for {}: {}.",
                  miss["belief"].isTrue() ? "It is believed to have missed" : "It missed",
                  counted(amountOf(miss["tokens"]).value_or(0), "token"), fmt::join(causes, "; "));
  if (const std::optional<Edit> edit = editIn(miss)) {
    text += fmt::format(" Its prompt differs from the most like it {}. {}", placeOf(*edit),
                        adviceOn(*edit));
  }
  return text;
}

} // namespace warmgate::journal
