#pragma once

#include <array>
#include <optional>
#include <span>

#include "config/base/units.h"
#include "journal/format/records.h"

namespace warmgate::router {

// What the router knew of each part of a prompt, as it sent that to an endpoint.
struct Provenance {
  struct Part {
    size_t end = 0;
    journal::MissCause if_missed = journal::MissCause::Unexplained;
    bool is_believed = false; // It should hit.
    size_t depth = 0;         // The bytes that its cache has taken in since its last use.
    Duration idle{};
  };

  std::span<const Part> known() const { return std::span(parts).first(count); }
  std::span<Part> known() { return std::span(parts).first(count); }
  // How much of it any earlier prompt began with.
  size_t seen() const { return count > 0 ? parts[count - 1].end : 0; }

  // The bytes that repeat, but lie in one cache entry with what does not.
  size_t markedTooLate() const {
    return is_marked_too_late && count > 0 &&
                   parts[count - 1].if_missed == journal::MissCause::Unmarked
               ? seen() - (count > 1 ? parts[count - 2].end : 0)
               : 0;
  }

  std::array<Part, journal::Reuse::kMaxParts> parts;
  size_t count = 0;
  size_t length = 0;       // 0 if it is too short for a miss to matter.
  size_t least_missed = 0; // The bytes that are worth gating.
  size_t expected_hit = 0;
  uint64_t lineage = 0;            // It is shared by the prompts that each add to the one before.
  bool is_turn = false;            // It adds to such a prompt.
  bool is_marked_too_late = false; // Its last breakpoint lies past what was seen.
  std::optional<size_t> cache_tokens;
  std::optional<Duration> lifetime; // At a provider.
};

// How much of a prompt's unseen end is old text behind an edit.
struct Resemblance {
  size_t repeated = 0;
  std::optional<journal::Edit> edit; // Absent if the earlier prompt has been forgotten.
};

// Sets a call's `miss` and `reuse`, by its usage.
void explainMiss(const Provenance& provenance, const Resemblance& resemblance, size_t least_tokens,
                 journal::CallEnded& call);

} // namespace warmgate::router
