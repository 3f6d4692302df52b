#pragma once

#include <string_view>
#include <vector>

#include "tools/sim/engine/job.h"

namespace warmgate::sim {

// The chat template. It renders turns to tokens, and names the prefixes that a provider may cache.
class Prompt {
public:
  // Makes a setting part of the key of every prefix that ends after this point.
  void keyOn(std::string_view setting) { key_ = hashText(setting, key_); }
  // Ends the turn before it, if there is one.
  void openTurn(std::string_view role);
  void append(std::string_view text) { appendTokens(text, tokens_); }
  // The prefix so far. Its key also depends on where the earlier blocks ended.
  Prefix endBlock();
  // Opens the assistant's turn and gives up the tokens.
  std::vector<Token> finish();

private:
  std::vector<Token> tokens_;
  size_t keyed_tokens_ = 0;
  uint64_t key_ = 0;
};

} // namespace warmgate::sim
