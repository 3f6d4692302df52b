#include "tools/sim/api/prompt.h"

namespace warmgate::sim {

void Prompt::openTurn(std::string_view role) {
  if (!tokens_.empty()) {
    tokens_.push_back(kTurnEnd);
  }
  tokens_.push_back(kTurnStart);
  append(role);
  tokens_.push_back(kRoleEnd);
}

Prefix Prompt::endBlock() {
  if (keyed_tokens_ < tokens_.size()) {
    key_ = hashTokens(std::span(tokens_).subspan(keyed_tokens_), key_);
    keyed_tokens_ = tokens_.size();
  }
  return {tokens_.size(), key_};
}

std::vector<Token> Prompt::finish() {
  openTurn("assistant");
  return std::move(tokens_);
}

} // namespace warmgate::sim
