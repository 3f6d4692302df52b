#pragma once

#include <algorithm>
#include <utility>

#include "config/base/units.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

// A count of the calls that share a prefix, with exponential decay.
struct Heat {
  Hash id; // Of the prefix's last block.
  double calls = 0;
  MonoTime counted_at;

  double at(MonoTime now) const;
  void add(double more, MonoTime now);
};

// A call whose first `shared` bytes were also in an earlier call.
struct Sighting {
  const Fingerprint& prompt;
  size_t shared = 0;
  size_t min_shared = 0; // A prefix counts only if it adds this much to a hot one.
  MonoTime now;
};

// The heat of the prefixes that are not among the hottest. It is a hash table in which a collision
// decrements the counter, as in the Misra-Gries algorithm.
class HeatSketch {
public:
  HeatSketch();
  // Null if the prefix has no counter. Hot prefixes cover the call's first `covered` bytes.
  Heat* count(const Sighting& seen, size_t covered);

private:
  std::vector<Heat> counters_;
};

// The prefixes that calls share most, each with what its owner keeps of it.
template <typename Details>
class HeavyHitters {
public:
  struct Entry : Details {
    Heat heat;
    size_t blocks = 0;
  };

  // Returns a new entry if the call's prefix has earned one of the `most` places.
  Entry* count(const Sighting& seen, HeatSketch& sketch, size_t most) {
    const std::vector<BlockHash>& blocks = seen.prompt.blocks();
    size_t covered = 0;
    for (Entry& entry : entries) {
      if (entry.blocks <= blocks.size() && blocks[entry.blocks - 1].hash == entry.heat.id) {
        entry.heat.add(1, seen.now);
        covered = std::max(covered, blocks[entry.blocks - 1].end);
      }
    }
    Heat* heat = sketch.count(seen, covered);
    if (heat == nullptr) {
      return nullptr;
    }
    if (entries.size() >= most) {
      if (kHotterBy * coldest(seen.now)->heat.at(seen.now) >= heat->calls) {
        return nullptr;
      }
      dropColdest(seen.now);
    }
    return &entries.emplace_back(
        Entry{{}, std::exchange(*heat, {}), seen.prompt.blocksWithin(seen.shared)});
  }

  void dropColdest(MonoTime now) { entries.erase(coldest(now)); }

  std::vector<Entry> entries;

private:
  // Each change may cost a copy, so a newcomer must be clearly hotter.
  static constexpr double kHotterBy = 1.5;

  auto coldest(MonoTime now) {
    return std::ranges::min_element(entries, {},
                                    [now](const Entry& entry) { return entry.heat.at(now); });
  }
};

} // namespace warmgate::router
