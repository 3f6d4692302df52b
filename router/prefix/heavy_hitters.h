#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "router/call/call.h"

// Finding the prefixes that calls share most, in bounded room.
namespace warmgate::router {

// A count of calls, each of which fades.
struct Heat {
  Hash id; // The prefix's last mark.
  double calls = 0;
  MonoTime counted_at;

  double at(MonoTime now) const;
  void add(double more, MonoTime now);
};

struct HeatedPrefix {
  Heat heat;
  size_t marks = 0;
};

template <typename Hot>
auto coldestOf(std::vector<Hot>& list, MonoTime now) {
  return std::ranges::min_element(list, {}, [now](const Hot& hot) { return hot.heat.at(now); });
}

// The prefixes that are not yet in a list of the hottest.
class Contenders {
public:
  Contenders();

  // Counts a call whose first `shared` bytes another has had before. Gives its prefix if that has
  // earned a place in `list`, where it must replace the coldest if the list has `most`.
  template <typename Hot>
  std::optional<HeatedPrefix> count(const Call& call, size_t shared, std::vector<Hot>& list,
                                    size_t most, MonoTime now) {
    size_t covered = 0;
    for (HeatedPrefix& hot : list) {
      covered = std::max(covered, heatIfCovered(hot, call, now));
    }
    Heat* heat = contend(call, shared, covered, now);
    if (heat == nullptr ||
        (list.size() >= most && kHotterBy * coldestOf(list, now)->heat.at(now) >= heat->calls)) {
      return std::nullopt;
    }
    return HeatedPrefix{std::exchange(*heat, {}), call.fingerprint->blocksWithin(shared)};
  }

private:
  // Each change may cost a copy, so a newcomer must be clearly hotter.
  static constexpr double kHotterBy = 1.5;

  // Gives the prefix's length if the call begins with it, or else 0.
  static size_t heatIfCovered(HeatedPrefix& hot, const Call& call, MonoTime now);
  Heat* contend(const Call& call, size_t shared, size_t covered, MonoTime now);

  std::vector<Heat> by_hash_; // Two that collide wear each other down.
};

} // namespace warmgate::router
