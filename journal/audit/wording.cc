#include "journal/audit/wording.h"

#include <array>
#include <initializer_list>

#include <fmt/core.h>

#include "config/base/units.h"
#include "config/base/wall_time.h"
#include "journal/codes.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

constexpr size_t kMaxColumns = 99;
constexpr size_t kLeastIndent = 16;
constexpr int64_t kMillion = 1'000'000;

// In the order of `Verdict`.
constexpr std::array<std::string_view, kVerdictCount> kVerdictMeanings{
    "it waited for a warmer",
    "it led the calls that share its prefix",
    "no other call shared its prefix",
    "its prefix was already warm",
    "its cold, shared prefix was too short to be worth a wait",
    "it marked no prefix for the endpoint to cache",
    "holding would have gained nothing",
    "the gate was full",
    "its prompt could not be read",
    "the gate was off for it",
};

std::string list(std::initializer_list<std::string> items) {
  std::string text;
  for (const std::string& item : items) {
    text += text.empty() ? item : phrase(", {}", item);
  }
  return text;
}

std::string tokens(Field count, std::string_view noun) {
  const auto value = count.integer();
  return value ? counted(*value, noun) : "";
}

// No character is wider on screen than it is long in bytes, so bytes are a safe measure.
size_t breakPoint(std::string_view text, size_t width) {
  if (text.size() <= width) {
    return text.size();
  }
  if (const size_t space = text.rfind(' ', width); space != std::string_view::npos && space > 0) {
    return space;
  }
  size_t end = width;
  while (end > 1 && utf8Length(text.substr(end)) == 0) {
    --end;
  }
  return end;
}

} // namespace

std::string phrase(std::string_view pattern, std::string_view value) {
  return value.empty() ? "" : std::string(pattern).replace(pattern.find("{}"), 2, value);
}

std::string ifAny(std::string_view pattern, int64_t count) {
  return phrase(pattern, count > 0 ? std::to_string(count) : "");
}

std::string shown(Field text) {
  return printable(text.text());
}

std::string number(Field integer) {
  const auto value = integer.integer();
  return value ? std::to_string(*value) : "";
}

std::string duration(Field microseconds) {
  const auto value = microseconds.integer();
  return value && *value >= 0 ? describeDuration(Duration(*value)) : "";
}

std::string dateOf(std::optional<int64_t> epoch_us) {
  const std::string time = isoTime(epoch_us.value_or(-1));
  return time.substr(0, time.find('T'));
}

std::string timeOfDay(std::optional<int64_t> epoch_us) {
  const std::string time = isoTime(epoch_us.value_or(-1));
  return time.empty() ? "" : time.substr(time.find('T') + 1, kTimeOfDayColumns);
}

std::string dollars(std::optional<int64_t> micros) {
  if (!micros) {
    return "";
  }
  return fmt::format("{}${}.{:06}", *micros < 0 ? "-" : "", std::abs(*micros / kMillion),
                     std::abs(*micros % kMillion));
}

std::string explained(Field code) {
  const auto known = findCode(code.text());
  return known ? fmt::format("{} ({})", info(*known).meaning, name(*known)) : shown(code);
}

std::string spending(Field usage, Field billed_usd_micros) {
  const std::string input = tokens(usage["input_tokens"], "input token");
  const std::string cache = list({phrase("{} from cache", number(usage["cache_read_tokens"])),
                                  phrase("{} into cache", number(usage["cache_write_tokens"]))});
  return list({input.empty() ? phrase("input tokens ({})", cache) : input + phrase(" ({})", cache),
               tokens(usage["output_tokens"], "output token"),
               phrase("{} billed", dollars(billed_usd_micros.integer()))});
}

std::string_view meaningOfVerdict(std::string_view verdict) {
  for (size_t i = 0; i < kVerdictCount; ++i) {
    if (name(static_cast<Verdict>(i)) == verdict) {
      return kVerdictMeanings[i];
    }
  }
  return {};
}

std::string wrap(std::string_view sentence, std::string_view margin) {
  std::string lines;
  // The indent is deep enough that wrapped client text cannot imitate one of our lines.
  const std::string indent(std::max(margin.size(), kLeastIndent) + 2, ' ');
  for (; !sentence.empty(); margin = indent) {
    const size_t end = breakPoint(sentence, kMaxColumns - margin.size());
    lines.append(margin).append(sentence.substr(0, end)).push_back('\n');
    sentence.remove_prefix(end);
    sentence.remove_prefix(sentence.starts_with(' ') ? 1 : 0);
  }
  return lines;
}

} // namespace warmgate::journal
