#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "router/hash.h"
#include "router/prefix/json_text.h"

// A prompt is a row of pieces, in the order in which an engine would render them. A position or a
// length in it counts bytes of canonical text; what is not text counts by a weight in bytes.
namespace warmgate::router {

constexpr size_t kBlockBytes = 512;
constexpr size_t kTokenIdBytes = 4;

// A range of a request's body.
struct Span {
  size_t begin = 0;
  size_t end = 0;

  bool empty() const { return begin == end; }
  std::string_view in(std::string_view body) const { return body.substr(begin, end - begin); }
};

// A cache marker, by the lifetime that it asks for.
enum class CacheControl : uint8_t { None, Usual, Hour, HalfDay };

struct Piece {
  // Only text and token ids can be shared in part. A Block is any other part of a message's
  // content. ToolCalls end their message, or are a whole item of a Responses input.
  enum class Kind : uint8_t { Text, TokenIds, Tools, MessageStart, Media, Block, ToolCalls };

  static constexpr uint32_t kUnhashed = UINT32_MAX;

  Kind kind = Kind::Text;
  CacheControl marker = CacheControl::None; // The client's, at its end.
  bool markable = false;                    // The provider would take a marker in it.
  bool has_marker_key = false;              // Even a null one, since a key must not appear twice.
  uint32_t first_block = kUnhashed;         // Its first index in `known_blocks`.
  size_t message = 0;                       // Its message's place in the list.
  const char* bytes = nullptr;              // Its text, unless it has `lazy`.
  const LazyText* lazy = nullptr;
  Hash digest;       // For the other kinds.
  size_t length = 0; // Never 0.
  Span source;       // The inside of its string.
  Span part;         // Empty unless the content is a list of parts. For Tools, the last of them.
  size_t start = 0;  // Its position; set by Prompt.

  size_t end() const { return start + length; }
  bool divisible() const { return kind == Kind::Text || kind == Kind::TokenIds; }
  // Canonical text, or token ids of kTokenIdBytes each. Empty for the other kinds.
  std::string_view text() const {
    return lazy != nullptr ? lazy->canonical() : std::string_view(bytes, divisible() ? length : 0);
  }
};

// The end of a block, and the hash of all that comes before it.
struct BlockHash {
  Hash hash;
  size_t end = 0;
};

// A prompt without its text. Block 0 stands for the scope: all else that splits the cache.
class Fingerprint {
public:
  explicit Fingerprint(std::vector<BlockHash> blocks) : blocks_(std::move(blocks)) {}

  const std::vector<BlockHash>& blocks() const { return blocks_; }
  size_t length() const { return blocks_.back().end; }
  // How many blocks lie within the first `length` bytes.
  size_t blocksWithin(size_t length) const;
  const BlockHash& lastBlockWithin(size_t length) const {
    return blocks_[blocksWithin(length) - 1];
  }
  size_t commonBlocks(const Fingerprint& other) const;
  // In whole blocks, so up to a block short of the truth.
  size_t commonLength(const Fingerprint& other) const;

private:
  std::vector<BlockHash> blocks_;
};

// It borrows its text from a scanned body.
class Prompt {
public:
  Prompt(std::vector<Piece> pieces, Hash scope, const Hasher& hasher,
         std::span<const Hash> known_blocks = {});

  const std::vector<Piece>& pieces() const { return pieces_; }
  const std::shared_ptr<const Fingerprint>& fingerprint() const { return fingerprint_; }
  size_t length() const { return fingerprint_->length(); }
  // Whether its length tells how many bytes make a token.
  bool isPlainText() const { return plain_text_; }
  bool isTokenIds() const { return !pieces_.empty() && pieces_[0].kind == Piece::Kind::TokenIds; }

  const Piece& pieceAt(size_t position) const;
  // The first block of text from a position on, or else the last one. Empty if it has no text.
  std::string_view blockFrom(size_t position) const;
  // The greatest length up to `length` at which a request can end.
  size_t cutAt(size_t length) const;
  // The length of the tools, the first `messages`, and `bytes` of the next one's text.
  size_t lengthThrough(size_t messages, size_t bytes) const;

private:
  std::vector<Piece> pieces_;
  std::shared_ptr<const Fingerprint> fingerprint_;
  bool plain_text_ = true;
};

// The first `length` bytes of a prompt.
struct Prefix {
  const Prompt* prompt = nullptr;
  size_t length = 0;
};

struct Comparison {
  size_t common = 0; // Exact, to the byte.
  int order = 0;     // A dictionary order, in which neighbours share the most.
};

Comparison compare(Prefix left, Prefix right);

} // namespace warmgate::router
