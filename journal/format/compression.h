#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "config/base/result.h"
#include "journal/format/file.h"

struct ZSTD_DCtx_s;

namespace warmgate::journal {

// Writes all of `from` to `to`, as one zstd frame with a checksum.
Result<void> compress(const File& from, const File& to, const std::stop_token& stop);

// Reads a zstd file from its start.
class Decompressor {
public:
  Decompressor();

  // Fills `buffer`, or as much of it as is left before the end or the damage, and returns how much.
  Result<size_t> read(const File& file, std::span<char> buffer);
  // Why the rest of the file cannot be read; empty if nothing is wrong.
  const std::string& damage() const { return damage_; }

private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string input_;
  size_t input_size_ = 0;
  size_t input_used_ = 0;
  uint64_t offset_ = 0;
  bool in_frame_ = true;
  std::string damage_;
};

} // namespace warmgate::journal
