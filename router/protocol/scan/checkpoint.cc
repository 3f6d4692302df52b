#include "router/protocol/scan/checkpoint.h"

#include <span>
#include <tuple>
#include <utility>

#include "config/base/units.h"

namespace warmgate::router {
namespace {

constexpr size_t kSparePieces = 32;
// The router may ask for a text under its lock, so a longer one is rewritten beforehand.
constexpr size_t kLongestLazyBytes = 32 * kKiB;

void hashBlocks(std::span<Piece> pieces, std::vector<Hash>& blocks, const Hasher& hasher) {
  for (Piece& piece : pieces) {
    piece.first_block = static_cast<uint32_t>(blocks.size());
    for (size_t offset = 0; offset < piece.text().size(); offset += kBlockBytes) {
      blocks.push_back(hasher.of(piece.text().substr(offset, kBlockBytes)));
    }
  }
}

// Copies all but the long lists, by moving them out and back.
ScannedBody outlineOf(ScannedBody& scanned) {
  auto lists = std::tie(scanned.pieces, scanned.blocks, scanned.layout.messages, scanned.store,
                        scanned.lazy_texts);
  auto aside = std::apply([](auto&... list) { return std::tuple(std::move(list)...); }, lists);
  ScannedBody outline = scanned;
  lists = std::move(aside);
  return outline;
}

template <typename T>
std::vector<T> slice(const std::vector<T>& list, size_t begin, size_t end) {
  return {list.data() + begin, list.data() + end};
}

template <typename T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

template <typename T>
size_t bytesOf(const std::vector<T>& list) {
  return list.capacity() * sizeof(T);
}

} // namespace

Checkpoint::Checkpoint(std::string_view body, ScannedBody& scanned, const ScanProgress& progress,
                       Cut cut, std::shared_ptr<const Checkpoint> resumed, const Hasher& hasher)
    : cut_(cut), progress_(progress), outline_(outlineOf(scanned)), earlier_(std::move(resumed)) {
  Cut from = earlier_ ? earlier_->cut_ : Cut();
  hashBlocks(std::span(scanned.pieces).first(cut.pieces).subspan(from.pieces), scanned.blocks,
             hasher);
  while (earlier_ && earlier_->pieces_.size() <= 2 * (cut.pieces - from.pieces)) {
    earlier_ = earlier_->earlier_;
    from = earlier_ ? earlier_->cut_ : Cut();
  }
  blocks_before_ = earlier_ ? earlier_->blocksThrough() : 0;
  pieces_ = slice(scanned.pieces, from.pieces, cut.pieces);
  messages_ = slice(scanned.layout.messages, from.messages, cut.messages);
  blocks_ = slice(scanned.blocks, blocks_before_, scanned.blocks.size());
  for (size_t i = 0; i < pieces_.size(); ++i) {
    Piece& piece = pieces_[i];
    if (piece.divisible() && piece.bytes != body.data() + piece.source.begin) {
      rewritten_.push_back(from.pieces + i);
    }
    piece.bytes = nullptr;
    piece.lazy = nullptr;
  }
}

size_t Checkpoint::bytes() const {
  return sizeof *this + bytesOf(pieces_) + bytesOf(messages_) + bytesOf(blocks_) +
         bytesOf(rewritten_) + bytesOf(outline_.layout.settings) + outline_.model.size() +
         bytesOf(outline_.layout.steering) + outline_.other_models.size() * kMaxModelBytes;
}

void Checkpoint::restore(std::string_view body, ScannedBody& scanned) const {
  scanned = outline_;
  scanned.pieces.reserve(cut_.pieces + kSparePieces);
  scanned.layout.messages.reserve(cut_.messages + kSparePieces / 2);
  scanned.blocks.reserve(blocksThrough() + kSparePieces);
  appendTo(body, scanned);
}

// NOLINTNEXTLINE(misc-no-recursion): each earlier one is over twice as long
void Checkpoint::appendTo(std::string_view body, ScannedBody& scanned) const {
  if (earlier_) {
    earlier_->appendTo(body, scanned);
  }
  for (const Piece& piece : pieces_) {
    scanned.pieces.emplace_back(piece).bytes = body.data() + piece.source.begin;
  }
  append(scanned.layout.messages, messages_);
  append(scanned.blocks, blocks_);
  if (rewritten_.empty()) {
    return;
  }
  // Their hashes are known, and little else needs their text.
  const auto& texts =
      scanned.lazy_texts.emplace_back(std::make_shared<std::vector<LazyText>>(rewritten_.size()));
  for (size_t i = 0; i < rewritten_.size(); ++i) {
    Piece& piece = scanned.pieces[rewritten_[i]];
    (*texts)[i].assign(piece.source.in(body));
    if (piece.length > kLongestLazyBytes) {
      std::ignore = (*texts)[i].canonical();
    }
    piece.lazy = &(*texts)[i];
    piece.bytes = nullptr;
  }
}

} // namespace warmgate::router
