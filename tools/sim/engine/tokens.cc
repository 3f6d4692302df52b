#include "tools/sim/engine/tokens.h"

#include <array>

#include <xxhash.h>

namespace warmgate::sim {
namespace {

constexpr size_t kTokenBytes = sizeof(Token);

// Each is one whole token, so an answer that comes back in a later prompt reads as it was written.
constexpr std::array<std::string_view, 32> kWords = {
    " ash", " bay", " cat", " dew", " elm", " fox", " gem", " hay", " ice", " jam", " key",
    " log", " map", " net", " oak", " pen", " ray", " sun", " tea", " urn", " van", " wax",
    " yew", " zip", " and", " the", " for", " not", " old", " red", " new", " dry"};

Token tokenOf(std::string_view bytes) {
  Token token = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    token |= Token{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return token;
}

} // namespace

void appendTokens(std::string_view text, std::vector<Token>& tokens) {
  for (size_t at = 0; at < text.size(); at += kTokenBytes) {
    tokens.push_back(tokenOf(text.substr(at, kTokenBytes)));
  }
}

std::string textOf(std::span<const Token> tokens) {
  std::string text;
  for (const Token token : tokens) {
    for (Token rest = token; rest != 0; rest >>= 8) {
      text += static_cast<char>(rest & 0xff);
    }
  }
  return text;
}

uint64_t hashTokens(std::span<const Token> tokens, uint64_t seed) {
  return XXH3_64bits_withSeed(tokens.data(), tokens.size_bytes(), seed);
}

uint64_t hashText(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

Token answerToken(uint64_t prompt_hash, size_t index) {
  const uint64_t choice = XXH3_64bits_withSeed(&index, sizeof index, prompt_hash);
  return tokenOf(kWords[choice % kWords.size()]);
}

} // namespace warmgate::sim
