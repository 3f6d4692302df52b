#include "router/protocol/miss/chunks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace warmgate::router {
namespace {

constexpr size_t kNamedBytes = 128;
constexpr size_t kLeastChunkBytes = 512;

// A rolling hash would cost more than the rest of a call. This hashes four bytes at each of sixteen
// places at once, and one place in 512 is a boundary.
using Lanes = uint16_t __attribute__((vector_size(16)));
constexpr size_t kWindowBytes = 4;

Lanes lanesAt(const char* text) {
  Lanes lanes;
  std::memcpy(&lanes, text, sizeof lanes);
  return lanes;
}

auto boundariesAt(const char* text) {
  constexpr uint16_t kFirstOdd = 0x9E37;
  constexpr uint16_t kSecondOdd = 0x6C8F;
  constexpr uint16_t kChosen = 0x0A5;
  return (lanesAt(text) * kFirstOdd + lanesAt(text + 2) * kSecondOdd) >> 7 == kChosen;
}

// The end of the text if it has none from there on.
size_t nextBoundary(std::string_view text, size_t from) {
  for (; from + sizeof(Lanes) + kWindowBytes <= text.size(); from += sizeof(Lanes)) {
    const auto even = boundariesAt(&text[from]);
    const auto odd = boundariesAt(&text[from + 1]);
    if (const auto any = std::bit_cast<std::array<uint64_t, 2>>(even | odd);
        (any[0] | any[1]) != 0) {
      const auto flags = std::bit_cast<std::array<std::array<int16_t, sizeof(Lanes) / 2>, 2>>(
          std::array{even, odd});
      size_t at = 0;
      while (flags[at % 2][at / 2] == 0) {
        ++at;
      }
      return from + at + kWindowBytes;
    }
  }
  return text.size();
}

} // namespace

void chunkPrompt(const Request& request, size_t from, const Hasher& hasher,
                 std::vector<Chunk>& out) {
  const std::vector<Piece>& pieces = request.read().pieces();
  for (auto piece = std::ranges::upper_bound(pieces, from, {}, &Piece::end); piece != pieces.end();
       ++piece) {
    const std::string_view text = piece->kind == Piece::Kind::Tools
                                      ? request.scan.layout.tools.in(request.body)
                                      : piece->text();
    if (text.empty() && piece->kind != Piece::Kind::MessageStart) {
      out.push_back({piece->end(), piece->digest.low});
    }
    for (size_t end = from - std::min(from, piece->start); end < text.size();) {
      end = nextBoundary(text, end + kLeastChunkBytes);
      const size_t named = std::min(end, kNamedBytes);
      // The tools' text in the body is longer than their piece, if it has spaces.
      const size_t offset = text.size() == piece->length ? end : end * piece->length / text.size();
      out.push_back({piece->start + offset, hasher.of(text.substr(end - named, named)).low});
    }
  }
}

} // namespace warmgate::router
