#pragma once

#include <array>
#include <memory>
#include <vector>

#include "journal/format/miss.h"
#include "router/protocol/miss/provenance.h"
#include "router/protocol/request.h"

namespace warmgate::router {

// Short keyed hashes of a request's tools, which the prompt's own chain takes as one block.
struct ToolsOutline {
  ToolsOutline(const Request& request, const Hasher& hasher);

  std::vector<uint16_t> cells;
  uint64_t byte_sum = 0; // With `size`, it is the same for the tools in any order.
  size_t size = 0;
};

// What is kept of a prompt, to locate a later one's edit in. It has no text.
struct PromptOutline {
  // Hashes of the small cells of one block. An edit that recurs does so in the same block.
  struct Detail {
    size_t position = 0;
    std::array<uint16_t, 16> cells{};
  };

  size_t bytes() const;
  // Of the first block of text from `position` on.
  void addDetail(const Prompt& prompt, size_t position, const Hasher& hasher);

  std::shared_ptr<const Fingerprint> fingerprint;
  std::shared_ptr<const ToolsOutline> tools; // Null if it has none.
  Hash tool_choice;
  Detail detail;
  Resemblance found; // In case it is sent again.
};

// For a prompt that first differs from all others in the block at `position`.
journal::Edit editAt(const Request& request, size_t position, size_t span = kBlockBytes);
// `now` is the request's own outline, and the two prompts differ from `common` on.
journal::Edit findEdit(const Request& request, const PromptOutline& now,
                       const PromptOutline& earlier, size_t common);

} // namespace warmgate::router
