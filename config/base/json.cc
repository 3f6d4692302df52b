#include "config/base/json.h"

#include <charconv>
#include <utility>

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

namespace warmgate {
namespace {

using rapidjson::SizeType;

constexpr size_t kMaxDepth = 256;
constexpr size_t kMaxValues = 2'000'000;
const Json kAbsent;

class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
public:
  bool Null() { return add(Json::Kind::Null, {}); }
  bool Bool(bool value) { return add(Json::Kind::Bool, value ? "true" : "false"); }
  bool RawNumber(const char* text, SizeType length, bool) {
    return add(Json::Kind::Number, {text, length});
  }
  bool String(const char* text, SizeType length, bool) {
    return add(Json::Kind::String, {text, length});
  }
  bool Key(const char* text, SizeType length, bool) {
    key_.assign(text, length);
    return true;
  }
  bool StartObject() { return open(Json::Kind::Object); }
  bool EndObject(SizeType) { return close(); }
  bool StartArray() { return open(Json::Kind::Array); }
  bool EndArray(SizeType) { return close(); }

  Json takeRoot() { return std::move(top_.items.front()); }

private:
  bool add(Json::Kind kind, std::string_view text) {
    open_.back()->items.push_back({kind, std::exchange(key_, {}), std::string(text)});
    return ++values_ <= kMaxValues;
  }
  bool open(Json::Kind kind) {
    if (open_.size() > kMaxDepth || !add(kind, {})) {
      return false;
    }
    open_.push_back(&open_.back()->items.back());
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Json top_;
  std::vector<Json*> open_{&top_}; // Only the innermost grows, so none of these moves.
  std::string key_;
  size_t values_ = 0;
};

template <typename Writer>
void write(const Json& value, Writer& writer) {
  switch (value.kind) {
  case Json::Kind::Null:
    writer.Null();
    break;
  case Json::Kind::Bool:
  case Json::Kind::Number:
    writer.RawValue(value.text.data(), value.text.size(), rapidjson::kNumberType);
    break;
  case Json::Kind::String:
    writer.String(value.text.data(), static_cast<SizeType>(value.text.size()));
    break;
  case Json::Kind::Array:
    writer.StartArray();
    for (const Json& item : value.items) {
      write(item, writer);
    }
    writer.EndArray();
    break;
  case Json::Kind::Object:
    writer.StartObject();
    for (const Json& member : value.items) {
      writer.Key(member.key.data(), static_cast<SizeType>(member.key.size()));
      write(member, writer);
    }
    writer.EndObject();
    break;
  }
}

} // namespace

Result<Json> Json::parse(std::string_view text) {
  constexpr unsigned kFlags =
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseValidateEncodingFlag;
  rapidjson::MemoryStream stream(text.data(), text.size());
  Builder builder;
  const rapidjson::ParseResult parsed = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (parsed.Code() == rapidjson::kParseErrorTermination) {
    return fail(
        fmt::format("the JSON nests deeper than {} or has over {} values", kMaxDepth, kMaxValues));
  }
  if (parsed.IsError()) {
    return fail(fmt::format("invalid JSON at byte {}: {}", parsed.Offset(),
                            rapidjson::GetParseError_En(parsed.Code())));
  }
  // RapidJSON takes a NUL for the end of its input.
  if (stream.Tell() != text.size()) {
    return fail(fmt::format("invalid JSON at byte {}: a NUL follows the value", stream.Tell()));
  }
  return builder.takeRoot();
}

const Json& Json::operator[](std::string_view name) const {
  for (auto member = items.rbegin(); is(Kind::Object) && member != items.rend(); ++member) {
    if (member->key == name) {
      return *member;
    }
  }
  return kAbsent;
}

const Json& Json::item(size_t index) const {
  return is(Kind::Array) && index < items.size() ? items[index] : kAbsent;
}

std::optional<double> Json::number() const {
  double value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  return is(Kind::Number) && parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> Json::count() const {
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (!is(Kind::Number) || parsed.ec != std::errc() || parsed.ptr != end) {
    return std::nullopt;
  }
  return number;
}

Json Json::without(std::string_view name) const {
  Json copy = *this;
  std::erase_if(copy.items, [name](const Json& member) { return member.key == name; });
  return copy;
}

std::string Json::compact() const {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  write(*this, writer);
  return {buffer.GetString(), buffer.GetSize()};
}

std::string Json::pretty() const {
  rapidjson::StringBuffer buffer;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer(buffer);
  writer.SetIndent(' ', 2);
  write(*this, writer);
  return std::string(buffer.GetString(), buffer.GetSize()) + '\n';
}

} // namespace warmgate
