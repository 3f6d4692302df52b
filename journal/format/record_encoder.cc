#include "journal/format/record_encoder.h"

#include "journal/format/text.h"
#include "journal/format/wall_time.h"

namespace warmgate::journal {

RecordEncoder& RecordEncoder::begin(std::string_view kind) {
  thread_local RecordEncoder encoder;
  encoder.restart();
  encoder.integer("ts_us", wallMicros());
  encoder.text("kind", kind);
  return encoder;
}

std::string_view RecordEncoder::cut(std::string_view text) {
  size_t end = 0;
  for (size_t written = 0; end < text.size();) {
    const size_t length = utf8Length(text.substr(end));
    written += length == 0 ? kReplacementBytes : length;
    if (written > kMaxTextBytes) {
      break;
    }
    end += std::max<size_t>(length, 1);
  }
  return text.substr(0, end);
}

} // namespace warmgate::journal
