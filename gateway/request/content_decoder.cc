#include "gateway/request/content_decoder.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

constexpr std::string_view kCutShort = "it is cut short";

class Inflater final : public ContentDecoder {
public:
  explicit Inflater(std::string_view input)
      : stream_{.next_in = reinterpret_cast<const Bytef*>(input.data()),
                .avail_in = static_cast<uInt>(input.size())} {
    constexpr int kGzipOrZlib = MAX_WBITS + 32;
    inflateInit2(&stream_, kGzipOrZlib);
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() override { inflateEnd(&stream_); }

  Result<size_t> read(std::span<char> out) override {
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    while (stream_.avail_out > 0 && !(is_at_end_ && stream_.avail_in == 0)) {
      if (is_at_end_) {
        inflateReset(&stream_); // Another member follows.
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      is_at_end_ = status == Z_STREAM_END;
      if (status != Z_OK && !is_at_end_) {
        return fail(std::string(stream_.msg != nullptr ? stream_.msg : kCutShort));
      }
    }
    return out.size() - stream_.avail_out;
  }

private:
  z_stream stream_;
  bool is_at_end_ = false;
};

class Unzstd final : public ContentDecoder {
public:
  explicit Unzstd(std::string_view input) : input_{input.data(), input.size(), 0} {
    constexpr int kWindowLog = 23; // The most that RFC 9659 allows.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kWindowLog);
  }

  Result<size_t> read(std::span<char> out) override {
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    while (output.pos < output.size && !(is_at_end_ && input_.pos == input_.size)) {
      const size_t left = ZSTD_decompressStream(context_.get(), &output, &input_);
      if (ZSTD_isError(left) != 0) {
        return fail(ZSTD_getErrorName(left));
      }
      is_at_end_ = left == 0;
      if (!is_at_end_ && input_.pos == input_.size && output.pos < output.size) {
        return fail(std::string(kCutShort));
      }
    }
    return output.pos;
  }

private:
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(),
                                                                      ZSTD_freeDCtx};
  ZSTD_inBuffer input_;
  bool is_at_end_ = false;
};

} // namespace

bool ContentDecoder::knows(std::string_view encoding) {
  const std::string name = config::lowerCase(encoding);
  return name == "zstd" || name == "gzip" || name == "x-gzip" || name == "deflate";
}

std::unique_ptr<ContentDecoder> ContentDecoder::of(std::string_view encoding,
                                                   std::string_view input) {
  if (config::lowerCase(encoding) == "zstd") {
    return std::make_unique<Unzstd>(input);
  }
  return std::make_unique<Inflater>(input);
}

} // namespace warmgate::gateway
