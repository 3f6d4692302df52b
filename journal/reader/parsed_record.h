#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/result.h"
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

    explicit operator bool() const { return record_ != nullptr; }
    Field operator[](std::string_view name) const;
    std::string_view text() const; // Empty if absent.
    std::optional<int64_t> integer() const;
    std::optional<bool> boolean() const;
    bool isTrue() const { return boolean().value_or(false); }
    // Calls `visit(name, value)` for each member of an object, or item of a list, in order.
    template <typename Visit>
    void forEach(Visit visit) const;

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
  std::string_view kind() const { return view(kind_); }
  std::string_view run() const { return view(run_); }
  std::string_view prev() const { return view(prev_); }
  int64_t seq() const { return seq_; }
  int64_t timestamp() const { return ts_us_; }

private:
  class Builder;
  enum class Type : uint8_t { Text, Integer, Boolean, Other };

  struct Slice {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  // Nodes lie in document order, each followed by those inside it. Node 0 is the whole record.
  struct Node {
    Slice name;
    Slice text;
    int64_t number = 0;
    uint32_t end = 0;         // The first node that is not inside this one.
    uint32_t last_member = 0; // This and the next are 0 if there is none.
    uint32_t previous_sibling = 0;
    Type type = Type::Other;
  };

  Result<void> takeCommonFields();
  std::string_view view(Slice slice) const { return {strings_.data() + slice.offset, slice.size}; }

  std::string line_;
  std::string strings_;
  std::vector<Node> nodes_;
  Slice kind_;
  Slice run_;
  Slice prev_;
  int64_t seq_ = 0;
  int64_t ts_us_ = 0;
};

using Field = ParsedRecord::Field;

template <typename Visit>
void Field::forEach(Visit visit) const {
  if (record_ == nullptr) {
    return;
  }
  const std::vector<Node>& nodes = record_->nodes_;
  for (size_t inner = index_ + 1; inner < nodes[index_].end; inner = nodes[inner].end) {
    visit(record_->view(nodes[inner].name), Field(record_, inner));
  }
}

} // namespace warmgate::journal
