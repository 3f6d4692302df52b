#include "tools/sim/api/object_writer.h"

#include "config/base/json.h"

namespace warmgate::sim {

void ObjectWriter::text(std::string_view key, std::string_view value) {
  raw(key, Json{.kind = Json::Kind::String, .text = std::string(value)}.compact());
}

void ObjectWriter::textOrNull(std::string_view key, std::string_view value) {
  if (value.empty()) {
    null(key);
  } else {
    text(key, value);
  }
}

void ObjectWriter::ids(std::string_view key, std::span<const Token> tokens) {
  array(key, [&] {
    for (const Token token : tokens) {
      rawItem(std::to_string(token));
    }
  });
}

void ObjectWriter::raw(std::string_view key, std::string_view json) {
  rawItem("\"");
  json_.append(key).append("\":").append(json);
}

void ObjectWriter::rawItem(std::string_view json) {
  if (json_.back() != '{' && json_.back() != '[') {
    json_ += ',';
  }
  json_ += json;
}

std::string ObjectWriter::finish() {
  json_ += '}';
  return std::move(json_);
}

} // namespace warmgate::sim
