#include "gateway/upstream/warm_drains.h"

#include "gateway/net/clock.h"
#include "gateway/request/stored_request.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;
using router::TurnMove;

constexpr Duration kTick = 5ms;
constexpr Duration kSweepInterval = 30s;
constexpr size_t kMaxKeptBytes = 256 * kMiB;
constexpr size_t kMovesAtOnce = 16;
// One may wait for the engine that has begun on it, while the next could go to another.
constexpr size_t kMostWaiting = 4;
constexpr size_t kReadsInTick = 2;

} // namespace

WarmDrains::WarmDrains(net::EventLoop& loop, Services& services)
    : services_(services), ticker_(loop, [this](short) { tick(); }),
      sweeper_(loop, [this](short) { sweep(); }) {}

void WarmDrains::configure(const config::Config& config) {
  services_.turns.setCapacity(std::min(config.limits.max_buffered / 8, kMaxKeptBytes));
  sweep();
}

void WarmDrains::sweep() {
  sweeper_.runAfter(kSweepInterval);
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  services_.turns.sweep(net::now(), [&snapshot](const LastTurn& turn) {
    const config::Route* route = snapshot->config.routeWithId(turn.route);
    return route != nullptr && route->prewarm.warmsDrains() &&
           (turn.key_name.empty() || snapshot->tenants.find(turn.key_name) != nullptr);
  });
}

// An earlier drain of it may not have heard that it was called off, and then its moves go on.
void WarmDrains::begin(router::EndpointId endpoint) {
  Drain& drain = drains_[endpoint];
  drain.began = net::now();
  drain.taken.clear();
  ticker_.runSoon();
}

void WarmDrains::tick() {
  for (auto next = drains_.begin(); next != drains_.end();) {
    if (advance(next->first, next->second)) {
      ++next;
    } else {
      services_.router.with(&Router::endMoves, next->first);
      next = drains_.erase(next);
    }
  }
  if (!drains_.empty()) {
    ticker_.runAfter(kTick);
  }
}

bool WarmDrains::advance(router::EndpointId endpoint, Drain& drain) {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  size_t waiting = 0;
  for (auto move = drain.moves.begin(); move != drain.moves.end();) {
    const config::Route* route = snapshot->config.routeWithId(move->route);
    const TurnMove step =
        route != nullptr
            ? services_.router.with(&Router::moveTurn, endpoint,
                                    std::shared_ptr<const config::Route>(snapshot, route),
                                    move->turn)
            : TurnMove::CalledOff;
    if (step == TurnMove::CalledOff) {
      return false;
    }
    waiting += step == TurnMove::NoCapacity ? 1 : 0;
    move = step == TurnMove::Done ? drain.moves.erase(move) : std::next(move);
  }
  for (size_t read = 0;
       read < kReadsInTick && waiting + read < kMostWaiting && drain.moves.size() < kMovesAtOnce;
       ++read) {
    const LastTurns::Turn last = services_.turns.takeNextAt(endpoint, drain.taken);
    if (!last) {
      return !drain.moves.empty() && net::now() - drain.began < router::kTurnsKeptFor;
    }
    const config::Route* route = snapshot->config.routeWithId(last->route);
    if (auto turn = route != nullptr ? readTurn(*last, *route, services_.hasher) : nullptr) {
      drain.moves.push_back({last->route, std::move(turn)});
    }
  }
  return net::now() - drain.began < router::kTurnsKeptFor;
}

} // namespace warmgate::gateway
