#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <vector>

#include "router/protocol/known_keys.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::router {

// What a scan remembers from one top-level member to the next, beside its result.
struct ScanProgress {
  std::bitset<kKnownKeys.size()> seen;
  bool has_stream_options = false;
  Piece tools{.kind = Piece::Kind::Tools};
  std::optional<size_t> preamble; // Its place among the messages, as they were read.
  size_t preamble_parts = 0;
};

// The end of a message, and how much has been read by then.
struct Cut {
  size_t offset = 0;
  size_t pieces = 0;
  size_t messages = 0;
  size_t markers = 0;
};

// Where a scan stood at the end of a message. It holds offsets and hashes, and no prompt text.
class Checkpoint {
public:
  // `scanned` has just had its list of messages read, starting from `resumed` if that is not null.
  // It gains the hashes of its blocks up to the cut.
  Checkpoint(std::string_view body, ScannedBody& scanned, const ScanProgress& progress, Cut cut,
             std::shared_ptr<const Checkpoint> resumed, const Hasher& hasher);

  const Cut& cut() const { return cut_; }
  const ScanProgress& progress() const { return progress_; }
  // Without those of the earlier checkpoints that it builds on.
  size_t bytes() const;
  // `body` must be the same up to the cut.
  void restore(std::string_view body, ScannedBody& scanned) const;

private:
  void appendTo(std::string_view body, ScannedBody& scanned) const;
  size_t blocksThrough() const { return blocks_before_ + blocks_.size(); }

  Cut cut_;
  ScanProgress progress_;
  ScannedBody outline_; // Without the lists below.
  // It has the start of each list, and over twice as many pieces, which keeps a chain short.
  std::shared_ptr<const Checkpoint> earlier_;
  std::vector<Piece> pieces_;
  std::vector<MessageLayout> messages_;
  std::vector<Hash> blocks_;
  std::vector<size_t> rewritten_; // The pieces whose canonical text is not in the body as it is.
  size_t blocks_before_ = 0;
};

} // namespace warmgate::router
