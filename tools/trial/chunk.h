#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "config/result.h"
#include "tools/trial/record.h"

namespace warmgate::trial {

// How much of a server's error is kept.
constexpr size_t kMaxErrorBytes = 300;

// One event of a streamed completion or chat. Its views last until this thread reads another.
struct Chunk {
  std::string_view text; // Of the answer, or of its reasoning.
  std::span<const uint64_t> token_ids;
  std::optional<double> logprob; // Of its first token.
  std::optional<std::string_view> finish_reason;
  std::optional<Usage> usage;

  // An error event is an error.
  static Result<Chunk> read(std::string_view data);

  bool hasOutput() const { return !text.empty() || !token_ids.empty(); }
};

} // namespace warmgate::trial
