#include "router/prefix/heavy_hitters.h"

#include <cmath>

namespace warmgate::router {
namespace {

constexpr size_t kCounters = 4096;
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes(5);

} // namespace

double Heat::at(MonoTime now) const {
  return calls > 0 ? calls * std::exp2((counted_at - now) / kHalfLife) : 0;
}

void Heat::add(double more, MonoTime now) {
  calls = at(now) + more;
  counted_at = now;
}

HeatSketch::HeatSketch() : counters_(kCounters) {}

Heat* HeatSketch::count(const Sighting& seen, size_t covered) {
  if (seen.shared + kBlockBytes <= covered + seen.min_shared || seen.shared <= covered) {
    return nullptr;
  }
  const MonoTime now = seen.now;
  const Hash id = seen.prompt.lastBlockWithin(seen.shared).hash;
  Heat& heat = counters_[id.low % kCounters];
  if (heat.id != id && heat.at(now) > 1) {
    heat.add(-1, now);
    return nullptr;
  }
  heat = heat.id == id ? heat : Heat{id};
  heat.add(1, now);
  return &heat;
}

} // namespace warmgate::router
