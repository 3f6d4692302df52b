#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace warmgate::journal {

// A log-linear histogram, as in HdrHistogram: percentiles to within 1%, in a few KiB.
class Histogram {
public:
  void add(std::optional<int64_t> value) {
    if (!value) {
      return;
    }
    const size_t bucket = bucketOf(*value);
    counts_.resize(std::max(counts_.size(), bucket + 1));
    ++counts_[bucket];
    least_ = count_++ == 0 ? *value : std::min(least_, *value);
    most_ = std::max(most_, *value);
  }

  int64_t count() const { return count_; }

  // By nearest rank: the least value that `percent` of all are at or below.
  std::optional<int64_t> percentile(int64_t percent) const {
    int64_t rank = (count_ * percent + 99) / 100;
    if (rank == count_) {
      return count_ > 0 ? std::optional(most_) : std::nullopt;
    }
    size_t bucket = 0;
    while ((rank -= counts_[bucket]) > 0) {
      ++bucket;
    }
    return std::clamp(middleOf(bucket), least_, most_);
  }

private:
  // Each doubling has 2^kBits buckets.
  static constexpr size_t kBits = 6;

  static size_t bucketOf(uint64_t value) {
    const size_t shift = std::max<size_t>(std::bit_width(value), kBits + 1) - kBits - 1;
    return (shift << kBits) + (value >> shift);
  }

  static int64_t middleOf(size_t bucket) {
    const size_t shift = std::max<size_t>(bucket >> kBits, 1) - 1;
    return ((bucket - (shift << kBits)) << shift) + (uint64_t{1} << shift) / 2;
  }

  std::vector<int64_t> counts_;
  int64_t count_ = 0;
  int64_t least_ = 0;
  int64_t most_ = 0;
};

} // namespace warmgate::journal
