#pragma once

#include "config/base/json_writer.h"

namespace warmgate::journal {

// Longer text is cut, which bounds the size of a record.
constexpr size_t kMaxTextBytes = 1024;

// One record's JSON.
class RecordEncoder : public JsonWriter {
public:
  // Each thread reuses one, so that a record costs no allocation.
  static RecordEncoder& begin(std::string_view kind);

  // Empty text is left out.
  void text(Name name, std::string_view value) {
    if (value.size() > kMaxTextBytes / kReplacementBytes) {
      JsonWriter::text(name, cut(value));
    } else if (!value.empty()) {
      JsonWriter::text(name, value);
    }
  }

  std::string_view finish() { return finishWith("}\n"); }

private:
  static constexpr size_t kReplacementBytes = 3; // For a byte that is not UTF-8.

  static std::string_view cut(std::string_view text);
};

} // namespace warmgate::journal
