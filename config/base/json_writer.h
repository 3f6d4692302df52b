#pragma once

#include <optional>
#include <string>

#include "config/base/text_buffer.h"

namespace warmgate {

// Any bytes as a JSON string, quotes included. What is not UTF-8 becomes U+FFFD.
void appendJsonString(TextBuffer& out, std::string_view text);
std::string quoteJson(std::string_view text);

// Writes one JSON object. A member whose value is absent is left out.
class JsonWriter {
public:
  struct Name {
    // A literal must need no escaping, and so costs only a copy.
    template <size_t kSize>
    Name(const char (&literal)[kSize]) : text(literal, kSize - 1), is_literal(true) {} // NOLINT
    template <std::convertible_to<std::string_view> Text>
    Name(const Text& any) : text(any) {}

    std::string_view text;
    bool is_literal = false;
  };

  JsonWriter() { restart(); }

  void text(Name name, std::string_view value) {
    key(name);
    textItem(value);
  }
  void integer(Name name, std::optional<int64_t> value) {
    if (value) {
      key(name);
      integerItem(*value);
    }
  }
  void number(Name name, std::optional<double> value);
  void boolean(Name name, std::optional<bool> value) {
    if (value) {
      raw(name, *value ? "true" : "false");
    }
  }
  void null(Name name) { raw(name, "null"); }
  // For a value that is JSON already.
  void raw(Name name, std::string_view json) {
    key(name);
    rawItem(json);
  }

  void object(Name name, const auto& write_members) {
    key(name);
    item(write_members);
  }
  void array(Name name, const auto& write_items) {
    key(name);
    json_.append("[");
    write_items();
    close("],");
  }
  // An array with one object for each of `values`.
  void list(Name name, const auto& values, const auto& write_members) {
    each(name, values, [&](const auto& value) { item([&] { write_members(value); }); });
  }
  void texts(Name name, const auto& values) {
    each(name, values, [this](std::string_view value) { textItem(value); });
  }
  void integers(Name name, const auto& values) {
    each(name, values, [this](int64_t value) { integerItem(value); });
  }
  void raws(Name name, const auto& values) {
    each(name, values, [this](std::string_view value) { rawItem(value); });
  }

  // These two write the items of an array. An empty `json` is no item.
  void item(const auto& write_members) {
    json_.append("{");
    write_members();
    close("},");
  }
  void rawItem(std::string_view json) { json_.append(json, json.empty() ? "" : ","); }

  std::string finish() { return std::string(finishWith("}")); }

protected:
  void restart() {
    json_.clear();
    json_.append("{");
  }
  // The text lasts until the next `restart`.
  std::string_view finishWith(std::string_view end) {
    close(end);
    return json_.view();
  }

private:
  [[gnu::always_inline]] void key(Name name) {
    if (name.is_literal) {
      json_.append("\"", name.text, "\":");
    } else {
      appendJsonString(json_, name.text);
      json_.append(":");
    }
  }
  void each(Name name, const auto& values, const auto& write_item) {
    array(name, [&] {
      for (const auto& value : values) {
        write_item(value);
      }
    });
  }
  void textItem(std::string_view value) {
    appendJsonString(json_, value);
    json_.append(",");
  }
  void integerItem(int64_t value);
  // Every value is written with a trailing comma, so the last one is removed here.
  void close(std::string_view bracket) {
    json_.truncate(json_.size() - (json_.view().ends_with(',') ? 1 : 0));
    json_.append(bracket);
  }

  TextBuffer json_;
};

} // namespace warmgate
