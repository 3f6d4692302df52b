#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "config/base/result.h"

namespace warmgate::gateway {

// Undoes a `content-encoding`, a piece at a time.
class ContentDecoder {
public:
  static bool knows(std::string_view encoding);
  // It borrows `input`, which is the whole body.
  static std::unique_ptr<ContentDecoder> of(std::string_view encoding, std::string_view input);
  virtual ~ContentDecoder() = default;

  // Returns how much of `out` it has filled, which is less than all only at the body's end.
  virtual Result<size_t> read(std::span<char> out) = 0;
};

} // namespace warmgate::gateway
