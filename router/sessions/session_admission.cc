#include "router/sessions/session_admission.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostNamedSessions = 65'536;
// The share of the engines' time that reloads must take before a pause can gain clearly.
constexpr double kThrashingShare = 0.25;
// `max_pause: auto` is this many times the wait that all calls would meet without admission.
constexpr double kRoundsOfPause = 5;
constexpr Duration kLongestAutoPause = 4min;
constexpr int kReviewsInFillTime = 128;

// A route's models may be on different engines, and then must not wait for each other.
std::pair<std::string, std::string> lineOf(const Call& call) {
  return {call.route().id(), call.model()};
}

} // namespace

void SessionAdmission::configure(const config::Config& config) {
  keepalive_ = config.keepalive;
}

// Sub-agents and batch jobs reuse an id too, so it must have had a true turn, and not a far longer
// one.
bool SessionAdmission::rewrites(Hash session, size_t length, bool extends) {
  if (!extends) {
    const size_t* last_turn = named_.touch(session);
    return last_turn != nullptr && 2 * length > *last_turn;
  }
  size_t* known = named_.touch(session);
  (known != nullptr ? *known : named_.put(session, 0)) = length;
  if (named_.size() > kMostNamedSessions) {
    named_.dropOldest();
  }
  return false;
}

std::optional<CacheRoom> SessionAdmission::coldTurnAt(const Call& call,
                                                      std::optional<Hash> session) {
  PrefixIndex::Path path = index_.pathOf(*call.fingerprint);
  const std::optional<PrefixIndex::EarlierTurn> earlier = path.earlierTurn(call.length());
  // A chat whose last message differs is another question, and no further turn.
  const bool extends = earlier && (earlier->is_whole || !call.dialect->has_messages);
  const bool is_rewrite = session && rewrites(*session, call.length(), extends);
  const std::optional<EndpointId> last_user = path.lastUser();
  Endpoint* home = (extends || is_rewrite) && last_user ? endpoints_.find(*last_user) : nullptr;
  std::optional<CacheRoom> room = home != nullptr ? CacheRoom::of(*home, clock_.now) : std::nullopt;
  if (!room) {
    return std::nullopt;
  }
  if (extends && home->tracker.refreshRunning(earlier->last_used)) {
    path = index_.pathOf(*call.fingerprint);
  }
  const size_t cached = home->tracker.cachedOf(call, path);
  // A session that has rewritten its prompt has as much to compute as one that was evicted.
  const bool is_cold = extends ? room->onTurn(*earlier, path.known(), cached)
                               : room->isWorthPausing(call.length(), cached);
  if (is_cold || (!paused_.empty() && paused_.contains(lineOf(call)) && room->shed(call, index_))) {
    return room;
  }
  // A short chat has no room to give up.
  if (room->isWorthPausing(call.size, 0)) {
    home->turns.addWarmTurn(call.qos.priority, clock_.now);
  }
  return std::nullopt;
}

void SessionAdmission::onPeerTurn(const Fingerprint& prompt) {
  PrefixIndex::Path path = index_.pathOf(prompt);
  const std::optional<PrefixIndex::EarlierTurn> earlier = path.earlierTurn(prompt.length());
  Endpoint* home = earlier ? endpoints_.find(earlier->endpoint) : nullptr;
  if (auto room = home != nullptr ? CacheRoom::of(*home, clock_.now) : std::nullopt) {
    if (home->tracker.refreshRunning(earlier->last_used)) {
      path = index_.pathOf(prompt);
    }
    room->onTurn(*earlier, path.known(), path.usedAfter(home->id, home->cache.horizon()).length);
  }
}

void SessionAdmission::onArrival(Call& call) {
  const config::Route& route = call.route();
  const bool is_watched = route.policy == config::Policy::Prefix &&
                          call.length() >= 4 * kBlockBytes && !call.pinned && !is_stopping_;
  // With admission off, the gaps between turns still tell how much cache the sessions need.
  std::optional<CacheRoom> home = is_watched ? coldTurnAt(call, call.session) : std::nullopt;
  if (!route.sessions.admission) {
    home.reset();
  }
  const auto others = home ? paused_.find(lineOf(call)) : paused_.end();
  const size_t paused_bytes = others != paused_.end() ? others->second.bytes : 0;
  const Duration limit =
      home && (paused_bytes > 0 || isThrashing(call, *home)) && waits_.canPause(call)
          ? pauseLimit(call, *home, paused_bytes)
          : Duration::zero();
  if (!home || limit <= Duration::zero()) {
    scheduler_.place(call);
    return;
  }
  Paused& paused = paused_[lineOf(call)];
  paused.calls.push(call);
  paused.bytes += call.size;
  waits_.pause(call, limit);
  review_interval_ = std::clamp<Duration>(home->fillTime() / kReviewsInFillTime, 5ms, 500ms);
  resume({});
}

// By chance, one engine of a healthy pool is often far above the mean.
bool SessionAdmission::isThrashing(const Call& call, const CacheRoom& home) const {
  if (home.reloadingShare() <= kThrashingShare) {
    return false;
  }
  double excess = 0;
  for (const EndpointId id : call.pool->members()) {
    Endpoint& endpoint = endpoints_[id];
    const std::optional<CacheRoom> room = CacheRoom::of(endpoint, clock_.now);
    if (room && placement_.canMoveTo(endpoint, call)) {
      excess += room->reloadingShare() - kThrashingShare;
    }
  }
  return excess > 0;
}

Duration SessionAdmission::pauseLimit(const Call& call, const CacheRoom& home,
                                      size_t paused_bytes) const {
  // Without admission, a turn waits while its engine computes the prompt of each of its sessions.
  const size_t round = home.capacity() + paused_bytes / call.pool->members().size();
  Duration limit = call.route().sessions.max_pause.value_or(
      std::min(home.timeToCompute(kRoundsOfPause * static_cast<double>(round)), kLongestAutoPause));
  // Half is left for the queue and the engine.
  if (!call.request->scan.stream || !keepalive_) {
    limit = std::min(limit, keepalive_.value_or(config::kUsualKeepalive) / 2);
  }
  if (const std::optional<Duration> slo = sloTimeLeft(call, clock_.now)) {
    limit = std::min(limit, (*slo - home.timeToCompute(static_cast<double>(call.size))) / 2);
  }
  return limit;
}

bool SessionAdmission::tryResume(Call& call, std::span<const EndpointId> among) {
  Endpoint* best = nullptr;
  size_t best_bytes = 0;
  double most_left = 0;
  bool is_worth_waiting = !among.empty();
  for (const EndpointId id : among.empty() ? call.pool->members() : among) {
    Endpoint& endpoint = endpoints_[id];
    if (endpoint.warmup.isWarming() || !placement_.canMoveTo(endpoint, call)) {
      continue;
    }
    if (!CacheRoom::appliesTo(endpoint)) {
      // Only the cost model can tell whether the call should go there.
      is_worth_waiting = !among.empty();
      best = nullptr;
      break;
    }
    is_worth_waiting = true;
    const size_t bytes =
        call.size - endpoint.tracker.cachedOf(call, index_.pathOf(*call.fingerprint));
    std::optional<CacheRoom> room = CacheRoom::of(endpoint, clock_.now);
    if (!endpoint.hasSparePermit() ||
        (room ? !room->canReload(bytes) : endpoint.load.sentBytes() > 0)) {
      continue;
    }
    const double left = room ? room->leftWith(call, index_) : 0;
    if (left >= most_left) {
      std::tie(best, best_bytes, most_left) = std::tuple(&endpoint, bytes, left);
    }
  }
  if (best == nullptr && is_worth_waiting) {
    return false;
  }
  paused_.at(lineOf(call)).calls.endTurn(call, static_cast<double>(call.size));
  unpause(call);
  if (best == nullptr) {
    scheduler_.place(call); // In an outage it needs a fallback, or the true reason for its wait.
    return true;
  }
  if (std::optional<CacheRoom> room = CacheRoom::of(*best, clock_.now)) {
    room->onReload(best_bytes);
  }
  scheduler_.admit(call, *best);
  return true;
}

void SessionAdmission::unpause(Call& call) {
  const auto line = paused_.find(lineOf(call));
  line->second.calls.erase(call);
  line->second.bytes -= call.size;
  if (line->second.calls.empty()) {
    paused_.erase(line);
  }
  waits_.leave(call);
}

void SessionAdmission::onDeadline(Call& call) {
  unpause(call);
  scheduler_.place(call);
  scheduleReview();
}

void SessionAdmission::onGone(Call& call) {
  unpause(call);
  waits_.freePlace(call);
  scheduleReview();
}

void SessionAdmission::offer(Endpoint& endpoint) {
  resume(std::span(&endpoint.id, 1));
}

void SessionAdmission::review() {
  review_.reset();
  resume({});
}

// Where lines share an engine, the call that came first has the first chance.
void SessionAdmission::resume(std::span<const EndpointId> among) {
  for (bool has_resumed = !paused_.empty(); has_resumed;) {
    std::vector<Call*> heads;
    for (const auto& [line, paused] : paused_) {
      heads.push_back(paused.calls.next(clock_.now));
    }
    std::ranges::sort(heads,
                      [](const Call* one, const Call* other) { return precedes(*one, *other); });
    has_resumed = std::ranges::any_of(heads, [&](Call* call) { return tryResume(*call, among); });
  }
  scheduleReview();
}

void SessionAdmission::stop() {
  is_stopping_ = true;
  while (!paused_.empty()) {
    onDeadline(*paused_.begin()->second.calls.next(clock_.now));
  }
}

size_t SessionAdmission::paused() const {
  size_t calls = 0;
  for (const auto& [line, paused] : paused_) {
    calls += paused.calls.size();
  }
  return calls;
}

size_t SessionAdmission::pausedBytesOf(const config::Route& route) const {
  size_t bytes = 0;
  for (const auto& [line, paused] : paused_) {
    bytes += line.first == route.id() ? paused.bytes : 0;
  }
  return bytes;
}

void SessionAdmission::scheduleReview() {
  if (paused_.empty()) {
    review_.reset();
  } else if (!review_) {
    review_.emplace(timers_, Deadline{clock_.now + review_interval_, Deadline::Of::Sessions});
  }
}

} // namespace warmgate::router
