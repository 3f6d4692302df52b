#include "journal/format/record_encoder.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "journal/format/encode.h"
#include "journal/format/text.h"
#include "journal/format/wall_time.h"

namespace warmgate::journal {
namespace {

constexpr auto kNeedsCare = [] {
  std::array<bool, 256> needs{};
  for (size_t byte = 0; byte < needs.size(); ++byte) {
    needs[byte] = byte < 0x20 || byte >= 0x80 || byte == '"' || byte == '\\';
  }
  return needs;
}();

bool isPlain(std::string_view text) {
  return text.size() <= kMaxTextBytes &&
         std::ranges::none_of(text, [](uint8_t byte) { return kNeedsCare[byte]; });
}

// `value` as valid UTF-8 of bounded length.
std::string cleaned(std::string_view value) {
  constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
  std::string clean;
  while (!value.empty()) {
    const size_t length = utf8Length(value);
    const std::string_view character = length == 0 ? kReplacement : value.substr(0, length);
    if (clean.size() + character.size() > kMaxTextBytes) {
      break;
    }
    clean += character;
    value.remove_prefix(std::max<size_t>(length, 1));
  }
  return clean;
}

[[gnu::cold]] void appendEscaped(TextBuffer& json, std::string_view value) {
  const std::string clean = cleaned(value);
  rapidjson::StringBuffer escaped;
  rapidjson::Writer<rapidjson::StringBuffer> writer(escaped);
  writer.String(clean.data(), static_cast<rapidjson::SizeType>(clean.size()));
  json.append(std::string_view(escaped.GetString(), escaped.GetSize()), ",");
}

} // namespace

RecordEncoder& RecordEncoder::begin(std::string_view kind) {
  thread_local RecordEncoder draft;
  draft.json_.clear();
  draft.openItem();
  draft.integer("ts_us", wallMicros());
  draft.text("kind", kind);
  return draft;
}

void RecordEncoder::quote(std::string_view value) {
  if (isPlain(value)) {
    json_.append("\"", value, "\",");
  } else {
    appendEscaped(json_, value);
  }
}

void RecordEncoder::number(int64_t value) {
  constexpr size_t kMostDigits = 20; // With a sign.
  const size_t before = json_.size();
  char* start = json_.extend(kMostDigits + 1);
  char* end = std::to_chars(start, start + kMostDigits, value).ptr;
  *end = ',';
  json_.truncate(before + (end + 1 - start));
}

} // namespace warmgate::journal
