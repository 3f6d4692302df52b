#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace warmgate::fuzz {

// Each target defines this.
void testOne(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (!holds) {
    std::fprintf(stderr, "broken: %s\n", promise);
    std::abort();
  }
}

// The input as a network might deliver it, each piece on its own so that ASan sees a stale view.
inline std::vector<std::vector<char>> piecesOf(std::string_view input, size_t piece_bytes) {
  std::vector<std::vector<char>> pieces;
  for (size_t at = 0; at < input.size(); at += piece_bytes) {
    const std::string_view piece = input.substr(at, piece_bytes);
    pieces.emplace_back(piece.begin(), piece.end());
  }
  return pieces;
}

// A piece size that the fuzzer can steer without spoiling the input.
inline size_t smallPieceFor(std::string_view input) {
  return 1 + input.size() % 7 + input.size() / 256;
}

} // namespace warmgate::fuzz
