// A blocked Bloom filter: each id sets bits in one block only, so a lookup costs one small read.
// Each block ends in a checksum, which also ties it to its place and to the file's size. One more
// block, at the end, holds the file's time span.
#include "journal/reader/id_filter.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include <fcntl.h>
#include <fmt/core.h>
#include <xxhash.h>

#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

constexpr int kFilterVersion = 1;
// About one false hit in 2,000 files.
constexpr size_t kBitsPerId = 16;
constexpr size_t kProbes = 11;

struct Block {
  static constexpr size_t kBits = 504 * size_t{8};

  uint64_t checksumAt(uint64_t index, uint64_t seal) const {
    return XXH3_64bits_withSeed(bits.data(), bits.size(), seal + index);
  }

  std::array<uint8_t, kBits / 8> bits{};
  uint64_t checksum = 0;
};

uint64_t hashOf(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

std::array<size_t, kProbes> bitsOf(uint64_t hash) {
  std::array<size_t, kProbes> bits{};
  for (size_t& bit : bits) {
    hash = hash * 6364136223846793005U + 1442695040888963407U; // Knuth's MMIX LCG.
    bit = (hash >> 32) % Block::kBits;
  }
  return bits;
}

uint64_t sealOf(const fs::path& file, uint64_t size, uint64_t blocks) {
  return hashOf(fmt::format("{} {} {} {}", kFilterVersion, file.filename().native(), size, blocks));
}

std::optional<Block> readBlock(const File& filter, uint64_t index, uint64_t seal) {
  Block block;
  const auto read =
      filter.readAt(index * sizeof block, {reinterpret_cast<char*>(&block), sizeof block});
  const bool sound =
      read && read->size() == sizeof block && block.checksum == block.checksumAt(index, seal);
  return sound ? std::optional(block) : std::nullopt;
}

struct Contents {
  std::vector<uint64_t> id_hashes;
  TimeSpan span;
};

Result<Contents> contentsOf(const fs::path& file, const std::stop_token& stop) {
  std::vector<uint64_t> hashes;
  TimeSpan span;
  const auto read = readRecords({&file, 1}, [&](const ParsedRecord& record) {
    const int64_t made_us = record.timestamp();
    const int64_t arrival_us = record["arrival_ts_us"].integer().value_or(made_us);
    span = {std::min({span.earliest_us, made_us, arrival_us}),
            std::max({span.latest_us, made_us, arrival_us})};
    for (const std::string_view field : kIdFields) {
      if (const std::string_view id = record[field].text(); !id.empty()) {
        hashes.push_back(hashOf(id));
      }
    }
    return !stop.stop_requested();
  });
  if (!read || stop.stop_requested()) {
    return fail(read ? "indexing was stopped" : read.error());
  }
  std::ranges::sort(hashes);
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
  return Contents{std::move(hashes), span};
}

} // namespace

Result<void> IdFilter::build(const fs::path& file, const std::stop_token& stop) {
  // Taken first, so that a file that grows meanwhile gets a filter that is seen to be stale.
  const auto size = File::open(file, O_RDONLY).and_then(&File::size);
  const auto contents = size.and_then([&](uint64_t) { return contentsOf(file, stop); });
  if (!contents) {
    return fail(contents.error());
  }
  std::vector<Block> blocks(contents->id_hashes.size() * kBitsPerId / Block::kBits + 1);
  for (const uint64_t hash : contents->id_hashes) {
    Block& block = blocks[hash % blocks.size()];
    for (const size_t bit : bitsOf(hash)) {
      block.bits[bit / 8] |= static_cast<uint8_t>(1U << bit % 8);
    }
  }
  const uint64_t seal = sealOf(file, *size, blocks.size());
  std::memcpy(blocks.emplace_back().bits.data(), &contents->span, sizeof(TimeSpan));
  for (size_t index = 0; index < blocks.size(); ++index) {
    blocks[index].checksum = blocks[index].checksumAt(index, seal);
  }
  return writeAtomically(filterPath(file), [&blocks](const File& filter) {
    return filter.writeAllAt(
        0, {reinterpret_cast<const char*>(blocks.data()), blocks.size() * sizeof(Block)});
  });
}

IdFilter::IdFilter(const fs::path& file) {
  std::error_code error;
  const uint64_t size = fs::file_size(file, error);
  if (auto filter = File::open(filterPath(file), O_RDONLY); filter && !error) {
    blocks_ = std::max<uint64_t>(filter->size().value_or(0) / sizeof(Block), 1) - 1;
    seal_ = sealOf(file, size, blocks_);
    filter_.emplace(std::move(*filter));
  }
}

std::optional<TimeSpan> IdFilter::span() const {
  const auto block = blocks_ > 0 ? readBlock(*filter_, blocks_, seal_) : std::nullopt;
  if (!block) {
    return std::nullopt;
  }
  TimeSpan span;
  std::memcpy(static_cast<void*>(&span), block->bits.data(), sizeof span);
  return span;
}

bool IdFilter::mayHold(std::string_view id) const {
  const uint64_t hash = hashOf(id);
  const auto block = blocks_ > 0 ? readBlock(*filter_, hash % blocks_, seal_) : std::nullopt;
  return !block || std::ranges::all_of(bitsOf(hash), [&block](size_t bit) {
    return (block->bits[bit / 8] & 1U << bit % 8) != 0;
  });
}

} // namespace warmgate::journal
