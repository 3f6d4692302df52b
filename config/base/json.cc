#include "config/base/json.h"

#include <charconv>

#include "config/base/json_reader.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"

namespace warmgate {
namespace {

const Json kAbsent;

// `line_start` is empty, or a newline and the value's indentation.
// NOLINTNEXTLINE(misc-no-recursion): the reader bounds the depth
void appendValue(TextBuffer& out, const Json& value, const std::string& line_start) {
  const bool is_object = value.is(Json::Kind::Object);
  if (value.is(Json::Kind::String)) {
    appendJsonString(out, value.text);
  } else if (!is_object && !value.is(Json::Kind::Array)) {
    out.append(value.isNull() ? "null" : std::string_view(value.text));
  } else {
    const std::string inner = line_start.empty() ? "" : line_start + "  ";
    out.append(is_object ? "{" : "[");
    for (const Json& item : value.items) {
      out.append(&item == value.items.data() ? "" : ",", inner);
      if (is_object) {
        appendJsonString(out, item.key);
        out.append(inner.empty() ? ":" : ": ");
      }
      appendValue(out, item, inner);
    }
    out.append(value.items.empty() ? "" : line_start, is_object ? "}" : "]");
  }
}

} // namespace

Result<Json> Json::parse(std::string_view text) {
  Json tree;
  const auto read = readJson(text, tree);
  return read ? Result<Json>(std::move(tree)) : fail(read.error().message);
}

const Json* Json::find(std::string_view name) const {
  for (auto member = items.rbegin(); is(Kind::Object) && member != items.rend(); ++member) {
    if (member->key == name) {
      return &*member;
    }
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view name) const {
  const Json* member = find(name);
  return member != nullptr ? *member : kAbsent;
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
  return is(Kind::Number) ? config::parseNumber<uint64_t>(text) : std::nullopt;
}

Json Json::without(std::string_view name) const {
  Json copy = *this;
  std::erase_if(copy.items, [name](const Json& member) { return member.key == name; });
  return copy;
}

std::string Json::compact() const {
  TextBuffer out;
  appendValue(out, *this, "");
  return std::string(out.view());
}

std::string Json::pretty() const {
  TextBuffer out;
  appendValue(out, *this, "\n");
  return std::string(out.view()) + '\n';
}

} // namespace warmgate
