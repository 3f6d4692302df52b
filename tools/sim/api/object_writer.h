#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tools/sim/engine/tokens.h"

namespace warmgate::sim {

// Writes one JSON object. Keys are not escaped.
class ObjectWriter {
public:
  void text(std::string_view key, std::string_view value);
  // Null if the value is empty.
  void textOrNull(std::string_view key, std::string_view value);
  void number(std::string_view key, uint64_t value) { raw(key, std::to_string(value)); }
  void boolean(std::string_view key, bool value) { raw(key, value ? "true" : "false"); }
  void null(std::string_view key) { raw(key, "null"); }
  void ids(std::string_view key, std::span<const Token> tokens);
  void raw(std::string_view key, std::string_view json);

  void array(std::string_view key, const auto& write_items) {
    raw(key, "[");
    write_items();
    json_ += ']';
  }
  void object(std::string_view key, const auto& write_members) {
    raw(key, "{");
    write_members();
    json_ += '}';
  }
  // An object in an array.
  void item(const auto& write_members) {
    rawItem("{");
    write_members();
    json_ += '}';
  }
  void rawItem(std::string_view json);

  std::string finish();

private:
  std::string json_ = "{";
};

} // namespace warmgate::sim
