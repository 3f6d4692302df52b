#pragma once

#include <optional>
#include <vector>

#include "tools/sim/engine/block_cache.h"
#include "tools/sim/engine/tokens.h"

namespace warmgate::sim {

// A change in which blocks can be found by their hashes.
struct CacheEvent {
  enum class Kind : uint8_t { Stored, Removed, Cleared };

  Kind kind = Kind::Stored;
  std::vector<BlockHash> blocks;
  // Of stored ones, which follow each other.
  std::optional<BlockHash> parent;
  std::vector<Token> tokens;
};

} // namespace warmgate::sim
