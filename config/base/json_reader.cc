#include "config/base/json_reader.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include <rapidjson/reader.h>

#include "config/base/text_buffer.h"

namespace warmgate::router {
namespace {

using Bytes [[gnu::vector_size(16)]] = unsigned char;

// Text that is decoded in place, and followed by a vector's worth of zero bytes.
struct PaddedStream : rapidjson::InsituStringStream {
  using rapidjson::InsituStringStream::InsituStringStream;
};

// Up to a quote, a backslash or a control character.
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
} // namespace warmgate::router

// As for its base. The reader finds a number's start only in a stream that it may copy.
template <>
struct rapidjson::StreamTraits<warmgate::router::PaddedStream>
    : rapidjson::StreamTraits<rapidjson::InsituStringStream> {};

// The reader's own hook for passing over plain text. Its vector version reads outside a buffer, and
// takes some control characters for text.
template <>
template <>
inline void rapidjson::Reader::ScanCopyUnescapedString(warmgate::router::PaddedStream& is,
                                                       warmgate::router::PaddedStream& os) {
  const size_t length = warmgate::router::plainLength(is.src_);
  if (os.dst_ != is.src_) {
    std::memmove(os.dst_, is.src_, length);
  }
  is.src_ += length;
  os.dst_ += length;
}

namespace warmgate::router {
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
// NOLINTEND(readability-identifier-naming)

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
  // RapidJSON's own conversion of numbers overflows on hostile ones.
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseNanAndInfFlag | rapidjson::kParseInsituFlag;
  TextBuffer copy;
  char* text = copy.extend(json.size() + sizeof(Bytes));
  std::memset(text + json.copy(text, json.size()), 0, sizeof(Bytes));
  PaddedStream stream(text);
  PathTracker tracker(visit);
  return !rapidjson::Reader().Parse<kFlags>(stream, tracker).IsError() &&
         stream.Tell() == json.size();
}

} // namespace warmgate::router
