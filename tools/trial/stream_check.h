#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "config/base/units.h"
#include "tools/trial/record.h"

namespace warmgate::trial {

// How the tokens of a stream are counted.
enum class Accounting : uint8_t {
  Ids,   // Each output event must carry exactly one token id.
  Usage, // An event with text is at least one token, and the final usage says how many came.
};

std::string_view nameOf(Accounting accounting);

// Follows the events of one streamed completion, and judges whether it was whole.
class StreamCheck {
public:
  StreamCheck(Accounting accounting, size_t asked_tokens, std::string_view secret = {})
      : accounting_(accounting), asked_tokens_(asked_tokens), secret_(secret) {}

  void observe(std::string_view data, MonoTime now);

  // What would be wrong if the stream ended here.
  std::optional<std::string> fault() const;
  const std::optional<Usage>& usage() const { return usage_; }
  size_t outputEvents() const { return output_events_; }
  std::optional<MonoTime> firstToken() const { return first_token_; }
  // Nothing for a stream of one token, or without usage.
  std::optional<double> secondsPerToken() const;

private:
  Result<void> read(std::string_view data, MonoTime now);
  Result<void> countOutput(size_t ids, MonoTime now);

  Accounting accounting_;
  size_t asked_tokens_;
  std::string_view secret_;
  size_t output_events_ = 0;
  std::optional<MonoTime> first_token_;
  MonoTime last_token_;
  std::optional<Usage> usage_;
  bool finished_ = false;
  bool done_ = false;
  std::optional<std::string> first_fault_;
};

} // namespace warmgate::trial
