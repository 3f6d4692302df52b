#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/text.h"

namespace warmgate::journal {

// An interval set of ids that consist of a fixed stem and a serial number, so that millions of
// consecutive ids take a few bytes. Ids of any other form are ignored.
class SerialSet {
public:
  explicit SerialSet(std::string stem = {}) : stem_(std::move(stem)) {}

  bool contains(std::string_view id) const {
    const auto serial = serialOf(id);
    const auto after = serial ? ends_.upper_bound(*serial) : ends_.begin();
    return after != ends_.begin() && *serial < std::prev(after)->second;
  }

  void insert(std::string_view id) {
    const auto serial = serialOf(id);
    if (!serial) {
      return;
    }
    const auto after = ends_.upper_bound(*serial);
    const bool extends = after != ends_.begin() && std::prev(after)->second >= *serial;
    const auto range = extends ? std::prev(after) : ends_.emplace_hint(after, *serial, *serial);
    range->second = std::max(range->second, *serial + 1);
    if (after != ends_.end() && after->first == range->second) {
      range->second = after->second;
      ends_.erase(after);
    }
    if (ends_.size() > kMaxRanges) {
      ends_.erase(ends_.begin());
    }
  }

private:
  // Past this, the oldest are forgotten.
  static constexpr size_t kMaxRanges = 200'000;

  std::optional<uint64_t> serialOf(std::string_view id) const {
    return config::takePrefix(id, stem_) ? config::parseNumber<uint64_t>(id) : std::nullopt;
  }

  std::string stem_;
  std::map<uint64_t, uint64_t> ends_; // Of each range, by its start.
};

} // namespace warmgate::journal
