#include "router/protocol/json_skimmer.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace warmgate::router {
namespace {

constexpr size_t kStringBytes = 512;
// Past these, the rest is left out of lists, then of inner objects, and then of the document.
constexpr size_t kListsBytes = JsonSkimmer::kWholeBytes;
constexpr size_t kObjectsBytes = kListsBytes + kListsBytes / 2;
constexpr size_t kMostBytes = 2 * kListsBytes;

} // namespace

void JsonSkimmer::feed(std::string_view bytes) {
  if (!is_skimming_ && kept_.size() + bytes.size() <= kWholeBytes) {
    kept_ += bytes;
    return;
  }
  if (!std::exchange(is_skimming_, true)) {
    skim(std::exchange(kept_, {}));
  }
  skim(bytes);
}

void JsonSkimmer::skim(std::string_view bytes) {
  while (!bytes.empty() && kept_.size() < kMostBytes) {
    if (in_string_) {
      bytes = skimString(bytes);
      continue;
    }
    const char next = bytes.front();
    bytes.remove_prefix(1);
    const bool opens = next == '[' || next == '{';
    const bool closes = next == ']' || next == '}';
    if (skipping_ > 0) {
      skipping_ = skipping_ + (opens ? 1 : 0) - (closes ? 1 : 0);
    } else if (next == ',' && open_.ends_with('[')) {
      // No list of numbers holds anything that is read.
      const bool follows_number = kept_.back() >= '0' && kept_.back() <= '9';
      skipping_ = follows_number || kept_.size() > kListsBytes ? 1 : 0;
    } else if (next == ',') {
      skipping_ = open_.size() > 1 && kept_.size() > kObjectsBytes ? 1 : 0;
    }
    if (skipping_ == 0 && static_cast<unsigned char>(next) > ' ') {
      kept_ += next;
      if (opens) {
        open_ += next;
      } else if (closes && !open_.empty()) {
        open_.pop_back();
      }
    }
    if (next == '"') {
      in_string_ = true;
      string_start_ = kept_.size();
      string_bytes_ = 0;
    }
  }
}

std::string_view JsonSkimmer::skimString(std::string_view bytes) {
  size_t end = 0;
  for (; end < bytes.size() && (is_escaped_ || bytes[end] != '"'); ++end) {
    is_escaped_ = !is_escaped_ && bytes[end] == '\\';
  }
  if (skipping_ == 0) {
    kept_ += bytes.substr(0, std::min(end, kStringBytes - std::min(string_bytes_, kStringBytes)));
    string_bytes_ += end;
  }
  if (end == bytes.size()) {
    return {};
  }
  in_string_ = false;
  if (skipping_ == 0) {
    endString();
  }
  return bytes.substr(end + 1);
}

void JsonSkimmer::endString() {
  if (string_bytes_ > kStringBytes) {
    // The cut may have fallen inside an escape or a character.
    const auto first = kept_.begin() + static_cast<std::ptrdiff_t>(string_start_);
    kept_.erase(std::find_if(first, kept_.end(),
                             [](unsigned char each) { return each == '\\' || each >= 0x80; }),
                kept_.end());
    kept_ += '.';
    cut_bytes_ += string_bytes_ - (kept_.size() - string_start_);
  }
  kept_ += '"';
}

} // namespace warmgate::router
