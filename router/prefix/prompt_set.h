#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include "router/prefix/prompt.h"

namespace warmgate::router {

// Prompts in dictionary order, in which the one that shares most with another is its neighbour.
// So finding a sharer takes logarithmic time, and is exact to the byte.
template <typename Owner>
class PromptSet {
  struct Before {
    bool operator()(Prefix left, Prefix right) const { return compare(left, right).order < 0; }
  };
  using Entries = std::multimap<Prefix, Owner*, Before>;

public:
  // An owner's place in the set. Its prompt must stay alive until it is erased.
  using Position = std::optional<typename Entries::iterator>;

  struct Match {
    Owner* owner = nullptr;
    size_t common = 0;
  };

  Position insert(Prefix prefix, Owner& owner) { return entries_.emplace(prefix, &owner); }

  void erase(Position& position) {
    if (position) {
      entries_.erase(*position);
      position.reset();
    }
  }

  Match nearest(Prefix prefix, const Owner* except = nullptr) const {
    Match best;
    const auto consider_first = [&](auto from, auto to) {
      const auto other = [except](const auto& entry) { return entry.second != except; };
      if (const auto entry = std::find_if(from, to, other); entry != to) {
        const size_t common = compare(prefix, entry->first).common;
        best = common > best.common ? Match{entry->second, common} : best;
      }
    };
    const auto place = entries_.lower_bound(prefix);
    consider_first(place, entries_.end());
    consider_first(std::make_reverse_iterator(place), entries_.rend());
    return best;
  }

  // Among the nearest that share at least `least`, the one of which most is usable.
  // `usable(owner, common)` says how much that is, and is never more than `common`.
  template <typename Usable>
  Match mostUsable(Prefix prefix, size_t least, Usable usable) const {
    constexpr size_t kMaxNeighbours = 32;
    Match best;
    const auto consider = [&](auto from, auto to) {
      for (size_t seen = 0; from != to && seen < kMaxNeighbours; ++from, ++seen) {
        const size_t common = compare(prefix, from->first).common;
        if (common < least || common <= best.common) {
          return;
        }
        if (const size_t length = usable(*from->second, common); length > best.common) {
          best = {from->second, length};
        }
      }
    };
    const auto place = entries_.lower_bound(prefix);
    consider(place, entries_.end());
    consider(std::make_reverse_iterator(place), entries_.rend());
    return best;
  }

private:
  Entries entries_;
};

} // namespace warmgate::router
