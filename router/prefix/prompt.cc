#include "router/prefix/prompt.h"

#include <algorithm>
#include <utility>

#include "router/prefix/json_text.h"

namespace warmgate::router {
namespace {

// Keeps equal bytes in different places apart.
uint64_t tagOf(const Piece& piece, size_t offset) {
  return 2 * static_cast<uint64_t>(piece.kind) + (offset == 0 ? 1 : 0);
}

template <typename T>
int orderOf(const T& left, const T& right) {
  if (left == right) {
    return 0;
  }
  return left < right ? -1 : 1;
}

// Compares the blocks that begin at `position`, which are known to differ.
Comparison compareBlocks(const Prompt& left, const Prompt& right, size_t position) {
  const Piece& a = left.pieceAt(position);
  const Piece& b = right.pieceAt(position);
  if (const int order = orderOf(tagOf(a, position - a.start), tagOf(b, position - b.start))) {
    return {position, order};
  }
  if (!a.divisible()) {
    return {position, orderOf(a.digest, b.digest)};
  }
  const std::string_view x = a.text().substr(position - a.start, kBlockBytes);
  const std::string_view y = b.text().substr(position - b.start, kBlockBytes);
  const auto same = std::mismatch(x.begin(), x.end(), y.begin(), y.end()).first - x.begin();
  return {position + static_cast<size_t>(same), x.compare(y)};
}

} // namespace

size_t Fingerprint::blocksWithin(size_t length) const {
  return std::ranges::upper_bound(blocks_, length, {}, &BlockHash::end) - blocks_.begin();
}

size_t Fingerprint::commonBlocks(const Fingerprint& other) const {
  // Hashes are chained, so once they differ they stay different.
  const BlockHash* first = blocks_.data();
  const auto same = [&](const BlockHash& block) {
    return block.hash == other.blocks_[&block - first].hash;
  };
  return std::partition_point(first, first + std::min(blocks_.size(), other.blocks_.size()), same) -
         first;
}

size_t Fingerprint::commonLength(const Fingerprint& other) const {
  const size_t count = commonBlocks(other);
  return count == 0 ? 0 : blocks_[count - 1].end;
}

Prompt::Prompt(std::vector<Piece> pieces, Hash scope, const Hasher& hasher,
               std::span<const Hash> known_blocks)
    : pieces_(std::move(pieces)) {
  size_t total = 0;
  size_t count = 1;
  for (Piece& piece : pieces_) {
    piece.start = std::exchange(total, total + piece.length);
    count += piece.divisible() ? (piece.length + kBlockBytes - 1) / kBlockBytes : 1;
    plain_text_ =
        plain_text_ && piece.kind != Piece::Kind::Media && piece.kind != Piece::Kind::TokenIds;
  }
  std::vector<BlockHash> blocks;
  blocks.reserve(count);
  blocks.push_back({scope, 0});
  Hash chain = scope;
  const auto add = [&](Hash block, const Piece& piece, size_t offset, size_t length) {
    chain = extend(chain, block, tagOf(piece, offset));
    blocks.emplace_back() = {chain, piece.start + offset + length};
  };
  for (const Piece& piece : pieces_) {
    if (!piece.divisible()) {
      add(piece.digest, piece, 0, piece.length);
      continue;
    }
    for (size_t offset = 0; offset < piece.length; offset += kBlockBytes) {
      add(piece.first_block == Piece::kUnhashed
              ? hasher.of(piece.text().substr(offset, kBlockBytes))
              : known_blocks[piece.first_block + offset / kBlockBytes],
          piece, offset, std::min(piece.length - offset, kBlockBytes));
    }
  }
  fingerprint_ = std::make_shared<const Fingerprint>(std::move(blocks));
}

const Piece& Prompt::pieceAt(size_t position) const {
  return *std::prev(std::ranges::upper_bound(pieces_, position, {}, &Piece::start));
}

std::string_view Prompt::blockFrom(size_t position) const {
  const auto from = std::ranges::upper_bound(pieces_, position, {}, &Piece::end);
  if (const auto next = std::ranges::find_if(from, pieces_.end(), &Piece::divisible);
      next != pieces_.end()) {
    return next->text().substr(std::max(position, next->start) - next->start, kBlockBytes);
  }
  const auto last = std::ranges::find_if(pieces_.rbegin(), pieces_.rend(), &Piece::divisible);
  return last == pieces_.rend()
             ? ""
             : last->text().substr((last->length - 1) / kBlockBytes * kBlockBytes);
}

size_t Prompt::cutAt(size_t length) const {
  if (length >= this->length()) {
    return this->length();
  }
  const Piece& piece = pieceAt(length);
  const size_t offset = length - piece.start;
  if (piece.kind == Piece::Kind::Text) {
    return piece.start + wholeCharacters(piece.text(), offset);
  }
  return piece.kind == Piece::Kind::TokenIds ? length - offset % kTokenIdBytes : piece.start;
}

size_t Prompt::lengthThrough(size_t messages, size_t bytes) const {
  for (const Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::Tools || piece.message < messages) {
      continue;
    }
    if (piece.message > messages || bytes == 0) {
      return piece.start;
    }
    if (piece.kind == Piece::Kind::TokenIds) {
      return cutAt(piece.start + bytes);
    }
    const size_t taken = takeDecodedBytes(piece.text(), bytes);
    if (taken < piece.text().size()) {
      return piece.start + taken;
    }
  }
  return length();
}

Comparison compare(Prefix left, Prefix right) {
  const Fingerprint& a = *left.prompt->fingerprint();
  const Fingerprint& b = *right.prompt->fingerprint();
  const size_t same_blocks = a.commonBlocks(b);
  if (same_blocks == 0) {
    return {0, orderOf(a.blocks()[0].hash, b.blocks()[0].hash)};
  }
  const size_t shorter = std::min(left.length, right.length);
  const size_t position = a.blocks()[same_blocks - 1].end;
  if (position < shorter) {
    const Comparison blocks = compareBlocks(*left.prompt, *right.prompt, position);
    if (blocks.common < shorter) {
      return blocks;
    }
  }
  return {shorter, orderOf(left.length, right.length)};
}

} // namespace warmgate::router
