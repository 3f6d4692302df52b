#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The tokenizer and the model. A token is four bytes of text, and its id is those bytes.
namespace warmgate::sim {

using Token = uint32_t;

// The chat template's own tokens.
constexpr Token kTurnStart = 1;
constexpr Token kRoleEnd = 2;
constexpr Token kTurnEnd = 3;

void appendTokens(std::string_view text, std::vector<Token>& tokens);
std::string textOf(std::span<const Token> tokens);

uint64_t hashTokens(std::span<const Token> tokens, uint64_t seed);
uint64_t hashText(std::string_view text, uint64_t seed);
// The token at `index` of the answer to the prompt with this hash.
Token answerToken(uint64_t prompt_hash, size_t index);

} // namespace warmgate::sim
