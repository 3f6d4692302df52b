#pragma once

#include <cstdint>
#include <vector>

#include "router/protocol/request.h"

namespace warmgate::router {

// A stretch of a prompt, named by a keyed hash of its last bytes.
struct Chunk {
  size_t end = 0;
  uint64_t hash = 0;
};

// Content-defined chunking of all that lies past `from`. Where a chunk ends depends only on the
// text just there, so an insertion leaves the later chunks as they were. They average a KiB.
void chunkPrompt(const Request& request, size_t from, const Hasher& hasher,
                 std::vector<Chunk>& out);

} // namespace warmgate::router
