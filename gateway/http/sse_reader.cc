#include "gateway/http/sse_reader.h"

#include <algorithm>
#include <utility>

namespace warmgate::http {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Two vectorised searches beat one for either character. They go a window at a time, or lines
// that end in CR alone would each search all the rest for an LF.
size_t findLineEnd(std::string_view text, size_t from) {
  constexpr size_t kWindowBytes = 512;
  for (; from < text.size(); from += kWindowBytes) {
    const std::string_view window = text.substr(from, kWindowBytes);
    const size_t line_feed = window.find('\n');
    const size_t end = std::min(line_feed, window.substr(0, line_feed).find('\r'));
    if (end != kNone) {
      return from + end;
    }
  }
  return kNone;
}

} // namespace

bool SseReader::next(Event& event) {
  if (std::exchange(carried_is_spent_, false)) {
    std::string().swap(carried_);
  }
  if (input_.empty()) {
    return false;
  }
  if (carried_.empty() && !oversized_ && !after_cr_ && takeUsual(event)) {
    return true;
  }
  const size_t end = findEventEnd();
  const bool whole = end != kNone;
  std::string_view raw = input_.substr(0, end);
  input_.remove_prefix(raw.size());
  if (!carried_.empty() || (!whole && !oversized_)) {
    carried_.append(raw);
    oversized_ = carried_.size() > kMaxEventBytes;
    if (!whole && !oversized_) {
      return false;
    }
    raw = carried_;
    carried_is_spent_ = true;
  }
  event = {raw, oversized_ ? std::string_view() : dataOf(raw)};
  oversized_ = oversized_ && !whole;
  return true;
}

// Nearly every event is one line of data, which has come whole.
bool SseReader::takeUsual(Event& event) {
  constexpr std::string_view kField = "data: ";
  const size_t line_end = input_.starts_with(kField) ? findLineEnd(input_, kField.size()) : kNone;
  if (line_end == kNone || !input_.substr(line_end).starts_with("\n\n")) {
    return false;
  }
  event = {input_.substr(0, line_end + 2), input_.substr(kField.size(), line_end - kField.size())};
  input_.remove_prefix(event.raw.size());
  return true;
}

// An event ends at a blank line. A comment that stands alone ends with its own line, so that a
// keep-alive is never held back.
size_t SseReader::findEventEnd() {
  size_t at = 0;
  while (at < input_.size()) {
    if (std::exchange(after_cr_, false) && input_[at] == '\n') {
      ++at;
      if (!has_field_) {
        return at;
      }
      continue;
    }
    const size_t line_end = findLineEnd(input_, at);
    const bool blank = at_line_start_ && line_end == at;
    has_field_ = has_field_ || (at_line_start_ && !blank && input_[at] != ':');
    at_line_start_ = line_end != kNone;
    if (line_end == kNone) {
      break;
    }
    at = line_end + 1;
    if (input_[line_end] == '\r') {
      after_cr_ = at == input_.size();
      at += !after_cr_ && input_[at] == '\n' ? 1 : 0;
    }
    if (blank || !has_field_) {
      has_field_ = false;
      return at;
    }
  }
  return kNone;
}

std::string_view SseReader::dataOf(std::string_view raw) {
  constexpr std::string_view kField = "data:";
  std::string_view data;
  size_t lines = 0;
  while (!raw.empty()) {
    std::string_view line = raw.substr(0, findLineEnd(raw, 0));
    raw.remove_prefix(std::min(line.size() + 1, raw.size()));
    if (!line.starts_with(kField)) {
      continue;
    }
    line.remove_prefix(kField.size());
    line.remove_prefix(line.starts_with(' ') ? 1 : 0);
    if (++lines == 1) {
      data = line;
      continue;
    }
    if (lines == 2) {
      joined_.assign(data);
    }
    data = joined_.append("\n").append(line);
  }
  return data;
}

std::string_view SseReader::unfinished() const {
  return carried_is_spent_ ? std::string_view() : carried_;
}

} // namespace warmgate::http
