#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>

// Why a prompt was not all cached, and how far back its parts had been used.
namespace warmgate::journal {

enum class MissCause : uint8_t {
  New,
  Changed,
  Evicted,
  Lapsed,
  Restarted,
  Elsewhere,
  Concurrent,
  Unmarked,
  Unexplained,
};
inline constexpr auto kMissCauses =
    std::to_array<std::string_view>({"new", "changed", "evicted", "lapsed", "restarted",
                                     "elsewhere", "concurrent", "unmarked", "unexplained"});

inline std::string_view name(MissCause cause) {
  return kMissCauses[static_cast<size_t>(cause)];
}

// Where a prompt first differs from the earlier one that it most resembles.
struct Edit {
  enum class Part : uint8_t { Tools, System, Messages, Options };
  enum class Kind : uint8_t { Other, Reordered, Compacted, Unmarked };

  Part part = Part::Options;
  Kind kind = Kind::Other;
  std::optional<int64_t> message;
  int64_t offset = 0; // The difference lies within `span` bytes of this.
  int64_t span = 0;
  int64_t first_line = 0; // From 1, if it is in text.
  int64_t last_line = 0;
};

inline constexpr auto kEditParts =
    std::to_array<std::string_view>({"tools", "system", "messages", "options"});
inline constexpr auto kEditKinds =
    std::to_array<std::string_view>({"", "reordered", "compacted", "unmarked"});

struct Miss {
  int64_t& of(MissCause cause) { return tokens[static_cast<size_t>(cause)]; }
  int64_t total() const { return std::accumulate(tokens.begin(), tokens.end(), int64_t{0}); }
  MissCause mainCause() const {
    return static_cast<MissCause>(std::ranges::max_element(tokens) - tokens.begin());
  }

  std::array<int64_t, kMissCauses.size()> tokens{};
  bool is_belief = false; // The endpoint did not say what it had cached.
  std::optional<Edit> edit;
};

// The leading parts of a prompt that a larger cache, or a longer lifetime, would have kept.
struct Reuse {
  static constexpr size_t kMaxParts = 6;

  // One of these two is set. `ages` are in its unit: the tokens used since, or milliseconds.
  std::optional<int64_t> cache_tokens;
  std::optional<int64_t> lifetime_ms;
  std::array<int64_t, kMaxParts> tokens{};
  std::array<int64_t, kMaxParts> ages{};
  size_t parts = 0;
};

} // namespace warmgate::journal
