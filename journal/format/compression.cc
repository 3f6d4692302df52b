#include "journal/format/compression.h"

#include <new>

#include <fmt/core.h>
#include <zstd.h>

namespace warmgate::journal {
namespace {

// Much of a record is its hash, so higher levels gain little.
constexpr int kLevel = 1;

} // namespace

Result<void> compress(const File& from, const File& to, const std::stop_token& stop) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) {
    return fail("there is no memory to compress the journal");
  }
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string plain(ZSTD_CStreamInSize(), '\0');
  std::string packed(ZSTD_CStreamOutSize(), '\0');
  for (uint64_t read = 0, written = 0; !stop.stop_requested();) {
    const auto block = from.readAt(read, plain);
    if (!block) {
      return fail(block.error());
    }
    read += block->size();
    const bool last = block->empty();
    ZSTD_inBuffer input{block->data(), block->size(), 0};
    for (size_t unflushed = 1; last ? unflushed > 0 : input.pos < input.size;) {
      ZSTD_outBuffer output{packed.data(), packed.size(), 0};
      unflushed =
          ZSTD_compressStream2(context.get(), &output, &input, last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unflushed) != 0) {
        return fail(fmt::format("cannot compress the journal: {}", ZSTD_getErrorName(unflushed)));
      }
      if (auto stored = to.writeAllAt(written, {packed.data(), output.pos}); !stored) {
        return stored;
      }
      written += output.pos;
    }
    if (last) {
      return {};
    }
  }
  return fail("compression was stopped");
}

Decompressor::Decompressor()
    : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), input_(ZSTD_DStreamInSize(), '\0') {
  if (!context_) {
    throw std::bad_alloc();
  }
}

Result<size_t> Decompressor::read(const File& file, std::span<char> buffer) {
  ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
  while (output.pos < output.size && damage_.empty()) {
    if (input_used_ == input_size_) {
      const auto block = file.readAt(offset_, input_);
      if (!block) {
        return fail(block.error());
      }
      offset_ += input_size_ = block->size();
      input_used_ = 0;
    }
    if (input_size_ == 0 && !in_frame_) {
      break;
    }
    ZSTD_inBuffer input{input_.data(), input_size_, input_used_};
    const size_t filled = output.pos;
    const size_t wanted = ZSTD_decompressStream(context_.get(), &output, &input);
    input_used_ = input.pos;
    in_frame_ = wanted != 0;
    if (ZSTD_isError(wanted) != 0) {
      damage_ = fmt::format("the compressed file is damaged ({})", ZSTD_getErrorName(wanted));
    } else if (input_size_ == 0 && in_frame_ && output.pos == filled) {
      damage_ = "the compressed file is cut short";
    }
  }
  return output.pos;
}

} // namespace warmgate::journal
