#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string_view>

#include "config/base/result.h"
#include "journal/format/file.h"

namespace warmgate::journal {

// The fields that a call or a pre-warm can be found by.
inline constexpr std::array<std::string_view, 6> kIdFields{"client_rid", "rid",     "upstream_rid",
                                                           "trace_id",   "warm_id", "session"};

// The range of the timestamps and arrival times in a file.
struct TimeSpan {
  int64_t earliest_us = INT64_MAX;
  int64_t latest_us = INT64_MIN;
};

// A Bloom filter of the ids in one closed file, kept beside it. It is only an optimization: a
// missing, damaged or stale filter answers that any id may be there.
class IdFilter {
public:
  static Result<void> build(const std::filesystem::path& file, const std::stop_token& stop = {});

  explicit IdFilter(const std::filesystem::path& file);

  // Whether the filter matches the file's present name and size.
  bool isCurrent() const { return span().has_value(); }
  std::optional<TimeSpan> span() const;
  bool mayHold(std::string_view id) const;

private:
  std::optional<File> filter_;
  uint64_t blocks_ = 0; // Of ids.
  uint64_t seal_ = 0;
};

} // namespace warmgate::journal
