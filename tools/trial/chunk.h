#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "config/base/result.h"
#include "tools/trial/record.h"

namespace warmgate::trial {

constexpr size_t kMaxErrorBytes = 300;

// The start of a server's error, safe to print and to keep: a server may quote the key that it
// refuses.
std::string excerptOf(std::string_view error, std::string_view secret);

// One event of a streamed completion or chat. Its views last until this thread reads another.
struct Chunk {
  std::string_view text; // Of the answer, or of its reasoning.
  std::span<const uint64_t> token_ids;
  std::optional<double> logprob; // Of its first token.
  std::optional<std::string_view> finish_reason;
  std::optional<Usage> usage;

  // An error event is an error, whose text never has the `secret`.
  static Result<Chunk> read(std::string_view data, std::string_view secret);

  bool hasOutput() const { return !text.empty() || !token_ids.empty(); }
};

} // namespace warmgate::trial
