#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/json.h"
#include "config/base/units.h"

namespace warmgate::journal {

constexpr size_t kMaxLineBytes = 1 * kMiB;
constexpr size_t kMaxDepth = 32;

// A line of the journal, read back. Fields are asked for by name, so those that a later release
// adds are never in the way.
class ParsedRecord {
public:
  // A value, or the lack of one. A value of another type than the one asked for reads as absent.
  // It is valid while its record is unchanged.
  class Field {
  public:
    Field() = default;
    explicit Field(const Json* value) : value_(value) {}

    explicit operator bool() const { return value_ != nullptr; }
    Field operator[](std::string_view name) const {
      return Field(value_ != nullptr ? value_->find(name) : nullptr);
    }
    std::string_view text() const {
      return is(Json::Kind::String) ? value_->text : std::string_view();
    }
    std::optional<int64_t> integer() const;
    std::optional<bool> boolean() const {
      return is(Json::Kind::Bool) ? std::optional(value_->isTrue()) : std::nullopt;
    }
    bool isTrue() const { return boolean().value_or(false); }
    // Calls `visit(name, value)` for each member of an object, or item of a list, in order.
    void forEach(auto visit) const {
      for (size_t i = 0; value_ != nullptr && i < value_->items.size(); ++i) {
        visit(std::string_view(value_->items[i].key), Field(&value_->items[i]));
      }
    }

  private:
    bool is(Json::Kind kind) const { return value_ != nullptr && value_->is(kind); }

    const Json* value_ = nullptr;
  };

  // Reads `line`, which has no newline, in place of what was held. Fails unless it is a JSON object
  // with the fields that every record has.
  Result<void> parse(std::string_view line);

  Field root() const { return Field(&json_); }
  Field operator[](std::string_view name) const { return root()[name]; }
  std::string_view line() const { return line_; }
  std::string_view kind() const { return kind_; }
  std::string_view run() const { return run_; }
  std::string_view prev() const { return prev_; }
  int64_t seq() const { return seq_; }
  int64_t timestamp() const { return ts_us_; }

private:
  Result<void> takeCommonFields();

  std::string line_;
  Json json_;
  std::string kind_;
  std::string run_;
  std::string prev_;
  int64_t seq_ = 0;
  int64_t ts_us_ = 0;
};

using Field = ParsedRecord::Field;

} // namespace warmgate::journal
