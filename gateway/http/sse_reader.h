#pragma once

#include <string>
#include <string_view>

#include "config/base/units.h"

namespace warmgate::http {

// Splits a stream of server-sent events into whole events, keeping their bytes as they came.
class SseReader {
public:
  // A longer event is passed on in parts, without its data.
  static constexpr size_t kMaxEventBytes = 4 * kMiB;

  struct Event {
    std::string_view raw;
    std::string_view data; // Empty for a comment.
  };

  // The bytes are borrowed until `next` returns false.
  void feed(std::string_view bytes) { input_ = bytes; }
  // The event is valid until the next call.
  bool next(Event& event);
  // The bytes of an event that has not ended.
  std::string_view unfinished() const;
  // Whether part of an oversized event has been passed on, and its end has not.
  bool midEvent() const { return oversized_; }

private:
  bool takeUsual(Event& event);
  size_t findEventEnd();
  std::string_view dataOf(std::string_view raw);

  std::string_view input_;
  std::string carried_; // The start of an event, from earlier reads.
  std::string joined_;  // The data of an event with several data lines.
  bool carried_is_spent_ = false;
  bool oversized_ = false;
  bool at_line_start_ = true;
  bool after_cr_ = false;
  bool has_field_ = false;
};

} // namespace warmgate::http
