#include "config/base/json_reader.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include "config/base/text.h"
#include "config/base/text_buffer.h"

namespace warmgate {
namespace {

using Bytes [[gnu::vector_size(16)]] = unsigned char;

// Text that is decoded in place, and followed by a vector's worth of zero bytes.
struct PaddedStream : rapidjson::InsituStringStream {
  using rapidjson::InsituStringStream::InsituStringStream;
};

// Counts the bytes before the first quote, backslash or control character.
size_t plainLength(const char* text) {
  static_assert(std::endian::native == std::endian::little);
  for (size_t at = 0;; at += sizeof(Bytes)) {
    Bytes bytes;
    std::memcpy(&bytes, text + at, sizeof bytes);
    const auto [low, high] =
        std::bit_cast<std::array<uint64_t, 2>>((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    if ((low | high) != 0) {
      return at + (low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(high)) / 8;
    }
  }
}

} // namespace
} // namespace warmgate

// Keeps the base's traits: RapidJSON finds a number's start only in a stream that it may copy.
template <>
struct rapidjson::StreamTraits<warmgate::PaddedStream>
    : rapidjson::StreamTraits<rapidjson::InsituStringStream> {};

// Replaces RapidJSON's hook for skipping unescaped text. Its own SIMD version reads outside the
// buffer, and accepts some control characters.
template <>
template <>
inline void rapidjson::Reader::ScanCopyUnescapedString(warmgate::PaddedStream& is,
                                                       warmgate::PaddedStream& os) {
  const size_t length = warmgate::plainLength(is.src_);
  if (os.dst_ != is.src_) {
    std::memmove(os.dst_, is.src_, length);
  }
  is.src_ += length;
  os.dst_ += length;
}

namespace warmgate {
namespace {

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxPathBytes = 128;
constexpr double kMaxAmount = 1e12;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names these methods
class PathTracker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, PathTracker> {
public:
  using Size = rapidjson::SizeType;

  explicit PathTracker(const std::function<void(const JsonField&)>& visit) : visit_(visit) {}

  bool Bool(bool value) { return emit(JsonField::Kind::Boolean, value ? "true" : "false"); }
  bool RawNumber(const char* text, Size length, bool /*copy*/) {
    return emit(JsonField::Kind::Number, {text, length});
  }
  bool String(const char* text, Size length, bool /*copy*/) {
    return emit(JsonField::Kind::String, {text, length});
  }
  bool StartObject() { return emit(JsonField::Kind::Object, {}) && StartArray(); }
  bool EndObject(Size count) { return EndArray(count); }

  bool StartArray() {
    if (depth_ == kMaxDepth) {
      return false;
    }
    parent_lengths_[depth_++] = length_;
    return true;
  }

  bool EndArray(Size /*count*/) {
    length_ = parent_lengths_[--depth_];
    return true;
  }

  bool Key(const char* text, Size length, bool /*copy*/) {
    const size_t parent = parent_lengths_[depth_ - 1];
    length_ = parent + 1 + length;
    if (length_ <= kMaxPathBytes) {
      path_[parent] = '.';
      std::memcpy(path_.data() + parent + 1, text, length);
    }
    return true;
  }

private:
  bool emit(JsonField::Kind kind, std::string_view text) {
    if (length_ > 0 && length_ <= kMaxPathBytes) {
      visit_({{path_.data() + 1, length_ - 1}, kind, text});
    }
    return true;
  }

  const std::function<void(const JsonField&)>& visit_;
  std::array<char, kMaxPathBytes> path_{}; // With a leading dot.
  std::array<size_t, kMaxDepth> parent_lengths_{};
  size_t length_ = 0;
  size_t depth_ = 0;
};

class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
public:
  using Size = rapidjson::SizeType;

  TreeBuilder(Json& root, size_t max_depth, size_t max_values)
      : root_(root), max_depth_(max_depth), max_values_(max_values) {}

  bool Null() { return addLeaf(Json::Kind::Null, {}); }
  bool Bool(bool value) { return addLeaf(Json::Kind::Bool, value ? "true" : "false"); }
  bool RawNumber(const char* text, Size length, bool /*copy*/) {
    return addLeaf(Json::Kind::Number, {text, length});
  }
  bool String(const char* text, Size length, bool /*copy*/) {
    return addLeaf(Json::Kind::String, {text, length});
  }
  bool Key(const char* text, Size length, bool /*copy*/) {
    key_ = {text, length};
    return true;
  }
  bool StartObject() { return open(Json::Kind::Object); }
  bool StartArray() { return open(Json::Kind::Array); }
  bool EndObject(Size count) { return EndArray(count); }
  bool EndArray(Size count) {
    open_.back().value->items.resize(count);
    open_.pop_back();
    return true;
  }

private:
  struct Level {
    Json* value = nullptr;
    size_t filled = 0;
  };

  // Overwrites what an earlier document had in this place.
  Json& add(Json::Kind kind, std::string_view text) {
    Json* value = &root_;
    if (!open_.empty()) {
      std::vector<Json>& items = open_.back().value->items;
      const size_t place = open_.back().filled++;
      value = place < items.size() ? &items[place] : &items.emplace_back();
    }
    value->kind = kind;
    value->key = std::exchange(key_, {});
    value->text = text;
    ++values_;
    return *value;
  }
  bool addLeaf(Json::Kind kind, std::string_view text) {
    add(kind, text).items.clear();
    return values_ <= max_values_;
  }
  bool open(Json::Kind kind) {
    open_.push_back({&add(kind, {})});
    return open_.size() <= max_depth_ && values_ <= max_values_;
  }

  Json& root_;
  const size_t max_depth_;
  const size_t max_values_;
  std::vector<Level> open_; // Only the innermost grows, so the pointers stay valid.
  std::string_view key_;
  size_t values_ = 0;
};
// NOLINTEND(readability-identifier-naming)

template <unsigned kMoreFlags, typename Handler>
rapidjson::ParseResult parse(std::string_view json, Handler& handler) {
  // RapidJSON's own conversion of numbers overflows on hostile ones.
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseInsituFlag;
  TextBuffer copy;
  char* text = copy.extend(json.size() + sizeof(Bytes));
  std::memset(text + json.copy(text, json.size()), 0, sizeof(Bytes));
  PaddedStream stream(text);
  const auto parsed = rapidjson::Reader().Parse<kFlags | kMoreFlags>(stream, handler);
  // RapidJSON stops at a NUL, so check that it read the whole input.
  return parsed.IsError() || stream.Tell() == json.size()
             ? parsed
             : rapidjson::ParseResult(rapidjson::kParseErrorDocumentRootNotSingular, stream.Tell());
}

JsonError::Kind kindOf(rapidjson::ParseErrorCode code) {
  using enum JsonError::Kind;
  if (code == rapidjson::kParseErrorDocumentEmpty) {
    return Empty;
  }
  return code >= rapidjson::kParseErrorNumberTooBig &&
                 code <= rapidjson::kParseErrorNumberMissExponent
             ? Number
             : Syntax;
}

} // namespace

std::optional<double> JsonField::amount() const {
  double value = 0;
  if (kind != Kind::Number || std::from_chars(text.begin(), text.end(), value).ec != std::errc() ||
      !(value >= 0 && value <= kMaxAmount)) {
    return std::nullopt;
  }
  return value;
}

std::optional<int64_t> JsonField::count() const {
  if (uint32_t whole = 0;
      kind == Kind::Number &&
      std::from_chars(text.begin(), text.end(), whole) == std::from_chars_result{text.end(), {}}) {
    return whole;
  }
  const std::optional<double> value = amount();
  return value ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
}

bool readJson(std::string_view json, const std::function<void(const JsonField&)>& visit) {
  PathTracker tracker(visit);
  return !parse<rapidjson::kParseNanAndInfFlag>(json, tracker).IsError();
}

Result<void, JsonError> readJson(std::string_view json, Json& tree, size_t max_depth,
                                 size_t max_values) {
  if (!config::isValidUtf8(json)) {
    return fail(JsonError{JsonError::Kind::Encoding, "invalid JSON: it is not UTF-8"});
  }
  TreeBuilder builder(tree, max_depth, max_values);
  const rapidjson::ParseResult parsed = parse<0>(json, builder);
  if (parsed.Code() == rapidjson::kParseErrorTermination) {
    return fail(JsonError{
        JsonError::Kind::TooLarge,
        fmt::format("the JSON nests deeper than {} or has over {} values", max_depth, max_values)});
  }
  if (parsed.IsError()) {
    return fail(
        JsonError{kindOf(parsed.Code()), fmt::format("invalid JSON at byte {}: {}", parsed.Offset(),
                                                     rapidjson::GetParseError_En(parsed.Code()))});
  }
  return {};
}

} // namespace warmgate
