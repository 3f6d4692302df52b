#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "journal/format/text.h"

namespace warmgate::journal {

// One line of JSON that is safe for a terminal. What is unknown is left out.
class JsonOut {
public:
  JsonOut() { json_.StartObject(); }

  void text(std::string_view name, std::string_view value) {
    key(name);
    put(value);
  }

  void integer(std::string_view name, std::optional<int64_t> value) {
    if (value) {
      key(name);
      json_.Int64(*value);
    }
  }

  void number(std::string_view name, std::optional<double> value) {
    if (value) {
      key(name);
      json_.Double(*value);
    }
  }

  template <typename Texts>
  void texts(std::string_view name, const Texts& values) {
    key(name);
    json_.StartArray();
    for (const std::string_view value : values) {
      put(value);
    }
    json_.EndArray();
  }

  // A list of values that are JSON already.
  void verbatim(std::string_view name, std::span<const std::string_view> values) {
    key(name);
    json_.StartArray();
    for (const std::string_view value : values) {
      json_.RawValue(value.data(), value.size(), rapidjson::kObjectType);
    }
    json_.EndArray();
  }

  void boolean(std::string_view name, bool value) {
    key(name);
    json_.Bool(value);
  }

  template <typename Fill>
  void object(std::string_view name, Fill fill) {
    key(name);
    json_.StartObject();
    fill();
    json_.EndObject();
  }

  // `fill` writes the members of one object for each item.
  template <typename Items, typename Fill>
  void list(std::string_view name, const Items& items, Fill fill) {
    key(name);
    json_.StartArray();
    for (const auto& item : items) {
      json_.StartObject();
      fill(item);
      json_.EndObject();
    }
    json_.EndArray();
  }

  std::string finish() {
    json_.EndObject();
    return printableJson({buffer_.GetString(), buffer_.GetSize()}) + '\n';
  }

private:
  void key(std::string_view name) { put(name); }
  void put(std::string_view value) {
    json_.String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> json_{buffer_};
};

} // namespace warmgate::journal
