#include "router/queue/wait_registry.h"

#include <algorithm>
#include <span>
#include <utility>

namespace warmgate::router {
namespace {

using journal::Code;

constexpr Duration kFirstBackoff = std::chrono::milliseconds(100);
constexpr int kBackoffSteps = 16;

// Exponential backoff with jitter, so that calls that failed together do not come back together.
Duration backoffOf(const Call& call) {
  const Duration longest =
      kFirstBackoff * (1 << std::clamp<size_t>(call.retries.failed_at.size(), 2, 7)) / 4;
  return longest - longest / 2 * static_cast<int64_t>(call.id % kBackoffSteps) / kBackoffSteps;
}

Duration timeLeft(const Call& call, Code reason, MonoTime now) {
  if (reason == Code::PrefixHeld) {
    return call.gate.hold_max - call.decision.waited(Code::PrefixHeld);
  }
  const Duration left =
      std::min(queueTimeLeft(call, now), sloTimeLeft(call, now).value_or(Duration::max()));
  if (reason == Code::RetryBackoff) {
    return std::min(left, backoffOf(call));
  }
  const Pool::Fallback* overflow = nextOverflow(call);
  return overflow != nullptr ? std::min(left, *overflow->after - timeQueued(call, now)) : left;
}

// A reason that keeps changing must not grow the list without bound.
void noteQueueWait(Call& call, const stage::Wait& wait, MonoTime now) {
  constexpr size_t kMostWaits = 32;
  std::vector<QueueWait>& waits = call.decision.queue_waits;
  const bool goes_on =
      !waits.empty() && waits.back().reason == wait.reason && waits.back().until == wait.since;
  if (goes_on || waits.size() == kMostWaits) {
    waits.back().until = now;
  } else if (now > wait.since) {
    waits.push_back({wait.reason, wait.since, now});
  }
}

} // namespace

std::optional<Duration> sloTimeLeft(const Call& call, MonoTime now) {
  const std::optional<Duration>& ttft = call.route().slo_ttft;
  // A pause must not be what makes a call fail.
  const bool was_paused = call.decision.waited(Code::SessionPaused) > Duration::zero();
  return ttft && call.dialect->isGated() && !was_paused
             ? std::optional(call.arrived_at + *ttft - now)
             : std::nullopt;
}

const Pool::Fallback* nextOverflow(const Call& call) {
  const std::span all(call.pool->fallbacks());
  const auto ahead = all.subspan(std::min(call.retries.next_overflow, all.size()));
  const auto found =
      std::ranges::find_if(ahead, [](const auto& fallback) { return fallback.after.has_value(); });
  return found != ahead.end() ? &*found : nullptr;
}

void WaitRegistry::configure(const config::Config& config) {
  max_bytes_ = config.limits.max_buffered;
  has_several_routes_ = config.routes.size() > 1;
  std::erase_if(pools_, [](const auto& pool) { return pool.second.places == 0; });
}

const WaitRegistry::PoolWaits& WaitRegistry::waitsOf(const Call& call) const {
  static const PoolWaits kNone;
  const auto found = pools_.find(call.route().model);
  return found != pools_.end() ? found->second : kNone;
}

Call* WaitRegistry::outranked(const Call& call) const {
  const auto& flows = waitsOf(call).queued;
  if (flows.empty()) {
    return nullptr;
  }
  const auto rank = [](const auto& flow) {
    const Call& last = **flow.second.begin();
    return std::tuple(-last.qos.priority, flow.second.size(), last.id);
  };
  const auto& last_flow = std::ranges::max_element(flows, {}, rank)->second;
  Call* last = *last_flow.begin();
  if (last->qos.priority != call.qos.priority) {
    return last->qos.priority < call.qos.priority ? last : nullptr;
  }
  const auto own = flows.find(call.qos.key);
  const size_t others = own == flows.end() ? 0 : own->second.size() - own->second.count(&call);
  return last_flow.size() >= 2 * (others + 2) ? last : nullptr;
}

// A body's route is not known until it has been read, so each route must leave memory for others
// to be read. The share is a dynamic threshold, as in Choudhury and Hahne's switches.
bool WaitRegistry::fits(const Call& call, size_t places, size_t bytes) const {
  constexpr size_t kShareOfFree = 3;
  const PoolWaits& waits = waitsOf(call);
  const size_t free = max_bytes_ - std::min(max_bytes_, bytes_ + bytes);
  return waits.places + places <= call.route().queue.max_waiting &&
         (!has_several_routes_ || waits.places + places <= 1 ||
          waits.bytes + bytes <= kShareOfFree * free);
}

bool WaitRegistry::canQueue(const Call& call) const {
  return call.has_place || fits(call, 1, call.body_bytes) || outranked(call) != nullptr;
}

Call* WaitRegistry::displacedBy(const Call& call) const {
  return call.has_place && !fits(call, 0, 0) ? outranked(call) : nullptr;
}

bool WaitRegistry::canHold(const Call& call, const Call* also) const {
  const size_t places = call.has_place ? 0 : 1;
  return canQueue(call) &&
         (also == nullptr ||
          fits(*also, 1 + (also->route().model == call.route().model ? places : 0),
               also->body_bytes + places * call.body_bytes));
}

bool WaitRegistry::canPause(const Call& call) const {
  return fits(call, 1, call.body_bytes) &&
         waitsOf(call).paused < call.route().queue.max_waiting / 2 &&
         paused_bytes_ + call.body_bytes <= max_bytes_ / 2;
}

void WaitRegistry::enter(Call& call, Code reason) {
  const MonoTime now = clock_.now;
  const MonoTime deadline = now + std::max(timeLeft(call, reason, now), Duration::zero());
  pools_[call.route().model].queued[call.qos.key].insert(&call);
  stage::Wait* wait = nullptr;
  if (reason == Code::PrefixHeld) {
    wait = &call.become<stage::Held>();
  } else {
    wait = reason == Code::RetryBackoff ? static_cast<stage::Wait*>(&call.become<stage::Backoff>())
                                        : &call.become<stage::Queued>();
  }
  begin(call, *wait, reason, {deadline, Deadline::Of::Call, call.id, call.endpoint()});
}

void WaitRegistry::pause(Call& call, Duration at_most) {
  ++pools_[call.route().model].paused;
  paused_bytes_ += call.body_bytes;
  begin(call, call.become<stage::Paused>(), Code::SessionPaused,
        {clock_.now + at_most, Deadline::Of::Pause, call.id});
}

void WaitRegistry::begin(Call& call, stage::Wait& wait, Code reason, Deadline deadline) {
  const MonoTime now = clock_.now;
  wait.reason = reason;
  wait.since = now;
  wait.timer.emplace(timers_, deadline);
  call.decision.action = Decision::Action::Wait;
  if (!std::exchange(call.has_place, true)) {
    PoolWaits& waits = pools_[call.route().model];
    ++waits.places;
    waits.bytes += call.body_bytes;
    bytes_ += call.body_bytes;
  }
  ++by_reason_[static_cast<size_t>(reason)];
  ends_less_starts_[static_cast<size_t>(reason)] -= now.time_since_epoch().count();
}

Duration WaitRegistry::leave(Call& call) {
  const stage::Wait& wait = *call.wait();
  const auto reason = static_cast<size_t>(wait.reason);
  const Duration waited = clock_.now - wait.since;
  --by_reason_[reason];
  ends_less_starts_[reason] += clock_.now.time_since_epoch().count();
  PoolWaits& waits = pools_[call.route().model];
  if (call.is<stage::Paused>()) {
    --waits.paused;
    paused_bytes_ -= call.body_bytes;
  } else {
    const auto flow = waits.queued.find(call.qos.key);
    flow->second.erase(&call);
    if (flow->second.empty()) {
      waits.queued.erase(flow);
    }
  }
  if (call.is_traced && !call.is<stage::Held>()) {
    noteQueueWait(call, wait, clock_.now);
  }
  call.decision.waits[reason] += waited.count();
  call.become<stage::Unassigned>();
  return waited;
}

WaitedMicros WaitRegistry::waited() const {
  WaitedMicros waited = ends_less_starts_;
  for (size_t i = 0; i < waited.size(); ++i) {
    waited[i] += by_reason_[i] * clock_.now.time_since_epoch().count();
  }
  return waited;
}

void WaitRegistry::freePlace(Call& call) {
  if (std::exchange(call.has_place, false)) {
    PoolWaits& waits = pools_[call.route().model];
    --waits.places;
    waits.bytes -= call.body_bytes;
    bytes_ -= call.body_bytes;
  }
}

} // namespace warmgate::router
