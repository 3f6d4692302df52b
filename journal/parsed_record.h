#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/result.h"
#include "config/units.h"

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

    explicit operator bool() const { return record_ != nullptr; }
    Field operator[](std::string_view name) const;
    std::string_view text() const; // Empty if absent.
    std::optional<int64_t> integer() const;
    bool isTrue() const;

  private:
    friend class ParsedRecord;
    Field(const ParsedRecord* record, size_t index) : record_(record), index_(index) {}

    const ParsedRecord* record_ = nullptr;
    size_t index_ = 0;
  };

  // Reads `line`, which has no newline, in place of what was held. Fails unless it is a JSON object
  // with the fields that every record has.
  Result<void> parse(std::string_view line);

  Field operator[](std::string_view name) const;
  std::string_view line() const { return line_; }
  std::string_view kind() const { return (*this)["kind"].text(); }
  int64_t seq() const { return (*this)["seq"].integer().value_or(0); }

private:
  class Builder;
  enum class Type : uint8_t { Object, Text, Number, True, Other };

  struct Slice {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  // Nodes lie in document order, each followed by those inside it.
  struct Node {
    Type type = Type::Other;
    Slice name;
    Slice value;
    size_t end = 0; // The first node that is not inside this one.
  };

  Result<void> parseJson();
  Result<void> checkCommonFields() const;
  std::string_view view(Slice slice) const;

  std::string line_;
  std::string strings_;
  std::vector<Node> nodes_;
};

} // namespace warmgate::journal
