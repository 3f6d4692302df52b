#include "router/pool/rates.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {
namespace {

constexpr double kAssumedBytesPerToken = 4;
// The speed of a small model on a CPU. A slow guess keeps the gate's timeouts long at first.
constexpr double kAssumedPrefillMicros = 5000;
constexpr double kAssumedFastPrefillMicros = 100;
constexpr double kAssumedDecodeToPrefill = 20;
// Below these, fixed costs and the chat template drown the sample.
constexpr int64_t kMinPrefillSample = 128;
constexpr int64_t kMinDecodeSample = 4;
constexpr size_t kMinCalibrationBytes = 2048;
constexpr double kStreamsFade = 0.95;
constexpr double kMaxMicros = 1e12;

void blend(std::optional<double>& estimate, double sample, double weight) {
  estimate = estimate ? *estimate + weight * (sample - *estimate) : sample;
}

Duration toDuration(double micros) {
  return Duration(std::llround(std::min(micros, kMaxMicros)));
}

} // namespace

void TokenTime::observe(Work work) {
  if (work.tokens <= 0 || work.took <= Duration::zero()) {
    return;
  }
  const double sample = static_cast<double>(work.took.count()) / static_cast<double>(work.tokens);
  const double known = micros_.value_or(sample);
  blend(micros_, std::min(sample, 2 * known), sample < known ? 0.5 : 0.1);
}

void Rates::learn(const Reply& reply, size_t prompt_bytes) {
  const journal::Usage& usage = reply.cost.usage;
  if (const int64_t tokens = usage.input_tokens.value_or(0);
      tokens > 0 && prompt_bytes >= kMinCalibrationBytes) {
    const double sample = static_cast<double>(prompt_bytes) / static_cast<double>(tokens);
    blend(bytes_per_token_, std::clamp(sample, 1.0, 8.0), 0.1);
  }
  // Pre-warms and test requests ask for one token, which says nothing of real answers.
  if (const int64_t tokens = reply.outputTokens(); tokens > 1) {
    blend(output_tokens_, static_cast<double>(tokens), 0.2);
  }
  if (reply.deltas > 0 && reply.hasWholeUsage()) {
    streamed_tokens_ = kStreamsFade * streamed_tokens_ + static_cast<double>(reply.outputTokens());
    streamed_deltas_ = kStreamsFade * streamed_deltas_ + static_cast<double>(reply.deltas);
  }
  if (reply.prefill.tokens >= kMinPrefillSample) {
    prefill_.observe(reply.prefill);
  }
  if (reply.decode.tokens >= kMinDecodeSample) {
    decode_.observe(reply.decode);
  }
}

void Rates::learnPrefill(size_t bytes, Duration took) {
  if (const int64_t tokens = tokensIn(bytes); tokens >= kMinPrefillSample) {
    prefill_.observe({tokens, took});
  }
}

double Rates::bytesPerToken(const Prompt* prompt) const {
  return prompt != nullptr && prompt->isTokenIds()
             ? kTokenIdBytes
             : bytes_per_token_.value_or(kAssumedBytesPerToken);
}

int64_t Rates::tokensIn(size_t bytes, const Prompt* prompt) const {
  return static_cast<int64_t>(static_cast<double>(bytes) / bytesPerToken(prompt));
}

size_t Rates::bytesOf(size_t tokens, const Prompt* prompt) const {
  return static_cast<size_t>(static_cast<double>(tokens) * bytesPerToken(prompt));
}

double Rates::prefillMicros() const {
  return prefill_.micros().value_or(fast_ ? kAssumedFastPrefillMicros : kAssumedPrefillMicros);
}

Duration Rates::prefillTime(size_t bytes) const {
  return toDuration(static_cast<double>(tokensIn(bytes)) * prefillMicros());
}

Duration Rates::decodeTime(size_t tokens) const {
  return toDuration(static_cast<double>(tokens) *
                    decode_.micros().value_or(kAssumedDecodeToPrefill * prefillMicros()));
}

int64_t Rates::outputTokensOf(const Reply& reply) const {
  const double for_each = streamed_deltas_ > 0 ? streamed_tokens_ / streamed_deltas_ : 1;
  return reply.is_streamed ? std::llround(static_cast<double>(reply.deltas) * for_each)
                           : tokensIn(reply.output_bytes);
}

std::optional<size_t> Rates::usualOutputTokens() const {
  return output_tokens_ ? std::optional<size_t>(std::ceil(*output_tokens_)) : std::nullopt;
}

} // namespace warmgate::router
