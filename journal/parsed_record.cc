#include "journal/parsed_record.h"

#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "journal/chain.h"

namespace warmgate::journal {

// RapidJSON's SAX handler, hence the names. It stops the parse only for depth.
// NOLINTBEGIN(readability-identifier-naming)
class ParsedRecord::Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
public:
  using Size = rapidjson::SizeType;

  explicit Builder(ParsedRecord& record) : record_(record) {}

  bool Default() { return add(Type::Other); }
  bool Bool(bool value) { return add(value ? Type::True : Type::Other); }
  bool RawNumber(const char* text, Size size, bool) { return add(Type::Number, keep(text, size)); }
  bool String(const char* text, Size size, bool) { return add(Type::Text, keep(text, size)); }
  bool StartObject() { return open(Type::Object); }
  bool EndObject(Size) { return close(); }
  bool StartArray() { return open(Type::Other); }
  bool EndArray(Size) { return close(); }

  bool Key(const char* text, Size size, bool) {
    name_ = keep(text, size);
    return true;
  }

private:
  Slice keep(const char* text, Size size) {
    const Slice slice{static_cast<uint32_t>(record_.strings_.size()), size};
    record_.strings_.append(text, size);
    return slice;
  }

  bool add(Type type, Slice value = {}) {
    record_.nodes_.push_back({type, std::exchange(name_, {}), value, record_.nodes_.size() + 1});
    return true;
  }

  bool open(Type type) {
    if (depth_ == kMaxDepth) {
      return false;
    }
    open_nodes_[depth_++] = record_.nodes_.size();
    return add(type);
  }

  bool close() {
    record_.nodes_[open_nodes_[--depth_]].end = record_.nodes_.size();
    return true;
  }

  ParsedRecord& record_;
  Slice name_;
  std::array<size_t, kMaxDepth> open_nodes_{};
  size_t depth_ = 0;
};
// NOLINTEND(readability-identifier-naming)

Result<void> ParsedRecord::parse(std::string_view line) {
  nodes_.clear();
  strings_.clear();
  if (line.size() > kMaxLineBytes) {
    return fail(fmt::format("the line is longer than {} bytes", kMaxLineBytes));
  }
  line_ = line;
  if (auto parsed = parseJson(); !parsed) {
    nodes_.clear();
    return parsed;
  }
  return checkCommonFields();
}

Result<void> ParsedRecord::parseJson() {
  // RapidJSON's own conversion of numbers overflows on a huge exponent.
  constexpr unsigned kFlags =
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseValidateEncodingFlag;
  rapidjson::MemoryStream stream(line_.data(), line_.size());
  Builder builder(*this);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (result.Code() == rapidjson::kParseErrorTermination) {
    return fail(fmt::format("the line nests deeper than {}", kMaxDepth));
  }
  if (result.IsError()) {
    std::string_view cause = rapidjson::GetParseError_En(result.Code());
    cause.remove_suffix(cause.ends_with('.') ? 1 : 0);
    return fail(fmt::format("the line is not JSON at byte {} ({})", result.Offset() + 1, cause));
  }
  if (stream.Tell() != line_.size()) { // RapidJSON takes a NUL for the end.
    return fail(fmt::format("the line has a NUL at byte {}", stream.Tell() + 1));
  }
  return {};
}

Result<void> ParsedRecord::checkCommonFields() const {
  for (const std::string_view name : {"v", "seq", "ts_us"}) {
    if (!(*this)[name].integer()) {
      return fail(fmt::format("the line has no integer `{}`", name));
    }
  }
  for (const std::string_view name : {"prev", "run", "kind"}) {
    if ((*this)[name].text().empty()) {
      return fail(fmt::format("the line has no string `{}`", name));
    }
  }
  if (const int64_t version = (*this)["v"].integer().value_or(0); version != kFormatVersion) {
    return fail(fmt::format("the line has format version {}, and this release reads {}", version,
                            kFormatVersion));
  }
  if (seq() < 0 || seq() > std::numeric_limits<int64_t>::max() / 2) {
    return fail("the line's `seq` is out of range");
  }
  return {};
}

std::string_view ParsedRecord::view(Slice slice) const {
  return std::string_view(strings_).substr(slice.offset, slice.size);
}

ParsedRecord::Field ParsedRecord::operator[](std::string_view name) const {
  return nodes_.empty() ? Field() : Field(this, 0)[name];
}

ParsedRecord::Field ParsedRecord::Field::operator[](std::string_view name) const {
  if (record_ == nullptr || record_->nodes_[index_].type != Type::Object) {
    return {};
  }
  // Of repeated names the last counts, as it does in jq and Python.
  const std::vector<Node>& nodes = record_->nodes_;
  Field found;
  for (size_t member = index_ + 1; member < nodes[index_].end; member = nodes[member].end) {
    if (record_->view(nodes[member].name) == name) {
      found = Field(record_, member);
    }
  }
  return found;
}

std::string_view ParsedRecord::Field::text() const {
  if (record_ == nullptr || record_->nodes_[index_].type != Type::Text) {
    return {};
  }
  return record_->view(record_->nodes_[index_].value);
}

std::optional<int64_t> ParsedRecord::Field::integer() const {
  if (record_ == nullptr || record_->nodes_[index_].type != Type::Number) {
    return std::nullopt;
  }
  const std::string_view digits = record_->view(record_->nodes_[index_].value);
  const char* const end = digits.data() + digits.size();
  int64_t value = 0;
  const auto result = std::from_chars(digits.data(), end, value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

bool ParsedRecord::Field::isTrue() const {
  return record_ != nullptr && record_->nodes_[index_].type == Type::True;
}

} // namespace warmgate::journal
