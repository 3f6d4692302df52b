#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/json.h"

namespace warmgate::trial {

// What one prompt got down one path.
struct Answer {
  // Without ids, an event's text counts as one token.
  struct Token {
    std::string text;
    std::optional<uint64_t> id;
    std::optional<double> logprob;
  };

  std::vector<Token> tokens;
  std::string error; // Empty if the answer is whole.
  std::string gate;  // The gate's verdict, if it passed one.

  static Answer ofStream(std::string_view events, std::string_view secret = {});
  static Answer ofJson(const Json& json);
  Json json() const;
};

Json jsonOf(const Answer::Token& token);

// The index in each answer of the first token that differs, or its size if it has ended.
struct Parting {
  size_t first = 0;
  size_t second = 0;
};

// Compares token ids if both have them, and then the text, however it was cut into events.
std::optional<Parting> partingOf(const Answer& first, const Answer& second);

// The largest difference in a token's log-probability, before the answers diverge.
std::optional<double> logprobGap(const Answer& first, const Answer& second);

} // namespace warmgate::trial
