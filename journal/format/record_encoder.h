#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "config/base/text_buffer.h"

namespace warmgate::journal {

// One record's JSON. Names must need no escaping. Empty and absent values are left out.
class RecordEncoder {
public:
  // Each thread reuses one, so that a record costs no allocation.
  static RecordEncoder& begin(std::string_view kind);

  void text(std::string_view name, std::string_view value) {
    if (!value.empty()) {
      key(name);
      quote(value);
    }
  }

  void integer(std::string_view name, std::optional<int64_t> value) {
    if (value) {
      key(name);
      number(*value);
    }
  }

  void boolean(std::string_view name, std::optional<bool> value) {
    if (value) {
      key(name);
      json_.append(*value ? "true," : "false,");
    }
  }

  void open(std::string_view name) { json_.append("\"", name, "\":{"); }
  void close() { end("},"); }
  void openList(std::string_view name) { json_.append("\"", name, "\":["); }
  void openItem() { json_.append("{"); }
  void closeList() { end("],"); }

  std::string_view finish() {
    end("}\n");
    return json_.view();
  }

private:
  [[gnu::always_inline]] void key(std::string_view name) { json_.append("\"", name, "\":"); }
  void quote(std::string_view value);
  void number(int64_t value);

  // Each value is followed by a comma, which the last one gives up.
  void end(std::string_view bracket) {
    json_.truncate(json_.size() - (json_.view().ends_with(',') ? 1 : 0));
    json_.append(bracket);
  }

  TextBuffer json_;
};

} // namespace warmgate::journal
