#include "router/sessions/cache_room.h"

#include <algorithm>

namespace warmgate::router {
namespace {

// A smaller loss is that of a short chat, or of the mere end of a long one.
constexpr size_t kLeastShareOfCache = 128;
constexpr size_t kLeastLostTokens = 1024;
constexpr size_t kLeastShareOfPrompt = 4;
// An idle session keeps its room for a little longer than most take to come back, but never for so
// long that the engine could have reloaded much of its cache meanwhile.
constexpr size_t kAwaitedPercent = 90;
constexpr double kAwaitedMargin = 1.25;
constexpr double kLongestKeep = 0.5; // Of the fill time.
// The rest is for the sessions to grow into, and for first prompts, which are never paused.
constexpr double kUsableShare = 0.8;
// The next reload goes when what is left before it is this share of it, so the engine never idles.
constexpr double kOverlap = 0.25;

} // namespace

bool CacheRoom::appliesTo(const Endpoint& endpoint) {
  const EndpointStatus& status = endpoint.status;
  return !status.isMetered() && !status.profile().isHosted() && !status.managesSlots();
}

std::optional<CacheRoom> CacheRoom::of(Endpoint& endpoint, MonoTime now) {
  const std::optional<size_t> capacity = endpoint.cache.capacity();
  if (!capacity || !appliesTo(endpoint)) {
    return std::nullopt;
  }
  return CacheRoom(endpoint, *capacity, now);
}

Duration CacheRoom::timeToCompute(double bytes) const {
  return Duration(1 + static_cast<int64_t>(bytes * endpoint_.load.microsPerByte()));
}

bool CacheRoom::isWorthPausing(size_t known, size_t cached) const {
  return known - std::min(known, cached) >=
         std::max({capacity_ / kLeastShareOfCache, endpoint_.rates.bytesOf(kLeastLostTokens),
                   known / kLeastShareOfPrompt});
}

bool CacheRoom::onTurn(const PrefixIndex::EarlierTurn& earlier, size_t known, size_t cached) {
  const bool is_cold = isWorthPausing(known, cached);
  if (earlier.last_used == MonoTime::min()) {
    return is_cold; // That turn never ran.
  }
  const Duration gap = now_ - earlier.last_used;
  endpoint_.turns.addGap(gap);
  // After a longer absence no order of calls would have kept its prompt.
  if (is_cold && gap < fillTime()) {
    endpoint_.turns.addLoss(known - cached, now_, fillTime());
  }
  return is_cold;
}

double CacheRoom::reloadingShare() const {
  return endpoint_.turns.lostBytes(now_, fillTime()) / static_cast<double>(capacity_);
}

Duration CacheRoom::keptFor() const {
  return std::chrono::ceil<Duration>(
      std::min(endpoint_.turns.gapOf(kAwaitedPercent) * kAwaitedMargin, fillTime() * kLongestKeep));
}

size_t CacheRoom::workingSetWith(const Call& call, const PrefixIndex& index) {
  const MonoTime since = now_ - keptFor();
  endpoint_.tracker.refreshRunning(since);
  const size_t counted = index.pathOf(*call.fingerprint).usedAfter(endpoint_.id, since).length;
  // A prompt that needs most of a cache must not wait for all of it.
  return endpoint_.cache.depthOf(since) + std::min(call.size - counted, capacity_ / 2);
}

double CacheRoom::leftWith(const Call& call, const PrefixIndex& index) {
  if (endpoint_.turns.hasServedBelow(call.qos.priority, now_ - keptFor())) {
    return 0;
  }
  return kUsableShare * static_cast<double>(capacity_) -
         static_cast<double>(workingSetWith(call, index));
}

// Otherwise each turn would evict the end of the next one's prompt, round after round.
bool CacheRoom::shed(const Call& call, const PrefixIndex& index) {
  if (now_ < endpoint_.turns.shedding_until || !isWorthPausing(call.size, 0) ||
      endpoint_.turns.hasServedBelow(call.qos.priority, now_ - keptFor()) ||
      workingSetWith(call, index) <= capacity_) {
    return false;
  }
  endpoint_.turns.shedding_until = now_ + keptFor();
  return true;
}

double CacheRoom::backlogBytes() const {
  return endpoint_.load.sentBytes() + static_cast<double>(endpoint_.load.waitingBytes());
}

// Without the second test, other calls that keep the engine busy would starve the sessions.
bool CacheRoom::canReload(size_t bytes) const {
  return backlogBytes() <= kOverlap * static_cast<double>(bytes) ||
         now_ >= endpoint_.turns.reloading_until;
}

void CacheRoom::onReload(size_t bytes) {
  endpoint_.turns.reloading_until =
      now_ + timeToCompute(backlogBytes() + static_cast<double>(bytes));
}

} // namespace warmgate::router
