#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "config/base/units.h"
#include "router/prefix/prompt.h"
#include "router/protocol/reply.h"

namespace warmgate::router {

// The time that one token takes. Other work on the engine can only inflate a sample, so the
// estimate falls fast and rises slowly.
class TokenTime {
public:
  void observe(Work work);
  std::optional<double> micros() const { return micros_; }

private:
  std::optional<double> micros_;
};

// What an endpoint's replies have taught about its tokenizer and its speed.
class Rates {
public:
  // `prompt_bytes` is 0 if the prompt was not plain text.
  void learn(const Reply& reply, size_t prompt_bytes);
  // For engines that do not report their own timings.
  void learnPrefill(size_t bytes, Duration took);

  // A paid service or a GPU's engine is far quicker than what is otherwise assumed, until it has
  // been measured.
  void assumeFast(bool fast) { fast_ = fast; }

  int64_t tokensIn(size_t bytes, const Prompt* prompt = nullptr) const;
  size_t bytesOf(size_t tokens, const Prompt* prompt = nullptr) const;
  Duration prefillTime(size_t bytes) const;
  bool hasMeasuredPrefill() const { return prefill_.micros().has_value(); }
  double prefillMicrosPerByte() const { return prefillMicros() / bytesPerToken(nullptr); }
  Duration decodeTime(size_t tokens) const;
  std::optional<size_t> usualOutputTokens() const;
  // Estimated from the output that was seen.
  int64_t outputTokensOf(const Reply& reply) const;

private:
  double bytesPerToken(const Prompt* prompt) const;
  double prefillMicros() const;

  std::optional<double> bytes_per_token_;
  std::optional<double> output_tokens_;
  // Decaying sums over streams that reported usage, which give the tokens per event.
  double streamed_tokens_ = 0;
  double streamed_deltas_ = 0;
  bool fast_ = false;
  TokenTime prefill_;
  TokenTime decode_;
};

} // namespace warmgate::router
