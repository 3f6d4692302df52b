#include "router/prefix/heavy_hitters.h"

#include <cmath>

namespace warmgate::router {
namespace {

constexpr size_t kContenders = 4096;
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes(5);

} // namespace

double Heat::at(MonoTime now) const {
  return calls > 0 ? calls * std::exp2((counted_at - now) / kHalfLife) : 0;
}

void Heat::add(double more, MonoTime now) {
  calls = at(now) + more;
  counted_at = now;
}

Contenders::Contenders() : by_hash_(kContenders) {}

size_t Contenders::heatIfCovered(HeatedPrefix& hot, const Call& call, MonoTime now) {
  const std::vector<BlockHash>& marks = call.fingerprint->blocks();
  if (hot.marks > marks.size() || marks[hot.marks - 1].hash != hot.heat.id) {
    return 0;
  }
  hot.heat.add(1, now);
  return marks[hot.marks - 1].end;
}

Heat* Contenders::contend(const Call& call, size_t shared, size_t covered, MonoTime now) {
  // Only a part that would be worth a wait of its own is worth a place of its own.
  if (shared + kBlockBytes <= covered + call.min_shared || shared <= covered) {
    return nullptr;
  }
  const Hash id = call.fingerprint->blocks()[call.fingerprint->blocksWithin(shared) - 1].hash;
  Heat& heat = by_hash_[id.low % kContenders];
  if (heat.id != id && heat.at(now) > 1) {
    heat.add(-1, now);
    return nullptr;
  }
  heat = heat.id == id ? heat : Heat{id};
  heat.add(1, now);
  return &heat;
}

} // namespace warmgate::router
