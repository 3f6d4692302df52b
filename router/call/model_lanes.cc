#include "router/call/model_lanes.h"

#include <algorithm>

namespace warmgate::router {
namespace {

// Clients choose the names of models, so there is no end to them.
constexpr size_t kMostWatched = 256;
constexpr size_t kMostKept = 4096;
constexpr size_t kFewestSwept = 64;

} // namespace

const ModelLane* ModelLanes::find(std::string_view model, Hash caller) const {
  const auto found = lanes_.find(openHash(model, caller.low));
  return found != lanes_.end() ? found->second.get() : nullptr;
}

ModelLanes::Lane ModelLanes::findOrAdd(std::string_view model, Hash caller) {
  if (lanes_.size() >= sweep_at_) {
    const bool is_full = lanes_.size() >= kMostKept;
    std::erase_if(lanes_, [is_full](const auto& entry) {
      return entry.second.use_count() == 1 && (is_full || entry.second->outliers.isClean());
    });
    sweep_at_ = std::max(2 * lanes_.size(), kFewestSwept);
  }
  Lane& lane = lanes_[openHash(model, caller.low)];
  if (!lane) {
    lane = std::make_shared<ModelLane>();
    lane->model = model;
  }
  return lane;
}

bool ModelLanes::watch(const Lane& lane) {
  if (std::ranges::count(watched_, lane) > 0) {
    return true;
  }
  if (watched_.size() == kMostWatched) {
    return false;
  }
  watched_.push_back(lane);
  return true;
}

void ModelLanes::forgetUntroubled() {
  std::erase_if(watched_, [](const Lane& lane) {
    return !lane->limiter.isNarrowed() && !lane->outliers.isEjected() && lane->parked.empty();
  });
}

size_t ModelLanes::parked() const {
  size_t calls = 0;
  for (const Lane& lane : watched_) {
    calls += lane->parked.size();
  }
  return calls;
}

size_t ModelLanes::fewestPermits(size_t usual) const {
  for (const Lane& lane : watched_) {
    usual = lane->limiter.permits(usual);
  }
  return usual;
}

std::optional<MonoTime> ModelLanes::nextChange() const {
  std::optional<MonoTime> next;
  for (const Lane& lane : watched_) {
    next = earlier(next, earlier(lane->limiter.nextChange(), lane->outliers.returnsAt()));
  }
  return next;
}

Call* ModelLanes::nextToUnpark(MonoTime now) const {
  Call* first = nullptr;
  for (const Lane& lane : watched_) {
    Call* next = lane->hasPermit() ? lane->parked.next(now) : nullptr;
    first = next != nullptr && (first == nullptr || precedes(*next, *first)) ? next : first;
  }
  return first;
}

} // namespace warmgate::router
