#include "router/queue/wait_registry.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "router/queue/fair_queue.h"

namespace warmgate::router {
namespace {

using journal::Code;

constexpr Duration kFirstBackoff = std::chrono::milliseconds(100);
constexpr int kBackoffSteps = 16;

Deadline deadlineOf(const Call& call) {
  return {call.deadline, Deadline::Of::Call, call.id, call.decision.endpoint.value_or(0)};
}

bool isQueued(const Call& call) {
  return call.stage == Call::Stage::Queued || call.stage == Call::Stage::Resting;
}

Duration timeHeld(const Call& call) {
  return Duration(call.decision.waits[static_cast<size_t>(Code::PrefixHeld)]);
}

// It doubles with each failure, and calls that failed together do not come back together.
Duration backoffOf(const Call& call) {
  const Duration longest =
      kFirstBackoff * (1 << std::clamp<size_t>(call.failed_at.size(), 2, 7)) / 4;
  return longest - longest / 2 * static_cast<int64_t>(call.id % kBackoffSteps) / kBackoffSteps;
}

Duration timeLeft(const Call& call, Code reason, MonoTime now) {
  if (reason == Code::PrefixHeld) {
    return call.hold_max - timeHeld(call);
  }
  const Duration left =
      std::min(queueTimeLeft(call, now), sloTimeLeft(call, now).value_or(Duration::max()));
  if (reason == Code::RetryBackoff) {
    return std::min(left, backoffOf(call));
  }
  const config::Fallback* overflow = nextOverflow(call);
  return overflow != nullptr ? std::min(left, *overflow->after - timeQueued(call, now)) : left;
}

// A reason that keeps changing must not grow the list without bound.
void noteQueueWait(Call& call, MonoTime now) {
  constexpr size_t kMostWaits = 32;
  std::vector<QueueWait>& waits = call.decision.queue_waits;
  const bool goes_on = !waits.empty() && waits.back().reason == call.wait_reason &&
                       waits.back().until == call.waiting_since;
  if (goes_on || waits.size() == kMostWaits) {
    waits.back().until = now;
  } else if (now > call.waiting_since) {
    waits.push_back({call.wait_reason, call.waiting_since, now});
  }
}

} // namespace

Duration timeQueued(const Call& call, MonoTime now) {
  const journal::WaitTimes& waits = call.decision.waits;

  return Duration(std::accumulate(waits.begin(), waits.end(), int64_t{0})) - timeHeld(call) +
         call.lost + (isQueued(call) ? now - call.waiting_since : Duration::zero());
}

std::optional<Duration> sloTimeLeft(const Call& call, MonoTime now) {
  const std::optional<Duration>& ttft = call.route->slo_ttft;
  return ttft && isGated(call.api) ? std::optional(call.arrived_at + *ttft - now) : std::nullopt;
}

const config::Fallback* nextOverflow(const Call& call) {
  const auto ahead = std::span(call.route->fallback).subspan(call.next_overflow);
  const auto found =
      std::ranges::find_if(ahead, [](const auto& fallback) { return fallback.after.has_value(); });
  return found != ahead.end() ? &*found : nullptr;
}

void WaitRegistry::configure(const config::Config& config) {
  max_held_bytes_ = config.limits.max_buffered / 2;
  std::erase_if(routes_, [](const auto& route) { return route.second.places == 0; });
  std::erase_if(queued_, [](const auto& route) { return route.second.empty(); });
}

WaitRegistry::RouteCounts WaitRegistry::countsOf(const Call& call) const {
  const auto found = routes_.find(call.route->model);
  return found == routes_.end() ? RouteCounts() : found->second;
}

bool WaitRegistry::Last::operator()(const Call* call, const Call* other) const {
  return precedes(*other, *call);
}

Call* WaitRegistry::outranked(const Call& call) const {
  const auto route = queued_.find(call.route->model);
  if (route == queued_.end() || route->second.empty()) {
    return nullptr;
  }
  const auto& lines = route->second;
  const auto& last_line = std::ranges::max_element(lines, {}, [](const auto& line) {
                            const Call& last = **line.second.begin();
                            return std::tuple(-last.qos.priority, line.second.size(), last.id);
                          })->second;
  Call* last = *last_line.begin();
  if (last->qos.priority != call.qos.priority) {
    return last->qos.priority < call.qos.priority ? last : nullptr;
  }
  const auto own = lines.find(call.qos.key);
  const size_t others = own == lines.end() ? 0 : own->second.size() - (isQueued(call) ? 1 : 0);
  return last_line.size() >= 2 * (others + 2) ? last : nullptr;
}

bool WaitRegistry::canQueue(const Call& call) const {
  return call.has_place || countsOf(call).places < call.route->queue.max_waiting ||
         outranked(call) != nullptr;
}

Call* WaitRegistry::displacedBy(const Call& call) const {
  const bool overfull = call.has_place && countsOf(call).places > call.route->queue.max_waiting;
  return overfull ? outranked(call) : nullptr;
}

bool WaitRegistry::canHold(const Call& call, const Call* also) const {
  size_t bytes = held_bytes_;
  for (const Call* next : {&call, also}) {
    if (next == nullptr) {
      continue;
    }
    RouteCounts counts = countsOf(*next);
    if (next == also && also->route->model == call.route->model) {
      ++counts.held;
      counts.places += call.has_place ? 0 : 1;
    }
    const size_t max_waiting = next->route->queue.max_waiting;
    bytes += next->request->body.size();
    if (counts.held >= max_waiting / 2 || bytes > max_held_bytes_ ||
        (!next->has_place && counts.places >= max_waiting)) {
      return false;
    }
  }
  return true;
}

void WaitRegistry::enter(Call& call, Code reason) {
  const bool held = reason == Code::PrefixHeld;
  call.stage = reason == Code::RetryBackoff ? Call::Stage::Resting : Call::Stage::Queued;
  call.stage = held ? Call::Stage::Held : call.stage;
  call.decision.action = Decision::Action::Wait;
  call.wait_reason = reason;
  call.waiting_since = context_.now;
  call.deadline = context_.now + std::max(timeLeft(call, reason, context_.now), Duration::zero());
  context_.deadlines.insert(deadlineOf(call));

  RouteCounts& counts = routes_[call.route->model];
  counts.places += std::exchange(call.has_place, true) ? 0 : 1;
  ++by_reason_[static_cast<size_t>(reason)];
  ends_less_starts_[static_cast<size_t>(reason)] -= context_.now.time_since_epoch().count();
  if (held) {
    ++counts.held;
    held_bytes_ += call.request->body.size();
  } else {
    queued_[call.route->model][call.qos.key].insert(&call);
  }
}

Duration WaitRegistry::leave(Call& call) {
  --by_reason_[static_cast<size_t>(call.wait_reason)];
  ends_less_starts_[static_cast<size_t>(call.wait_reason)] +=
      context_.now.time_since_epoch().count();
  if (call.stage == Call::Stage::Held) {
    --routes_[call.route->model].held;
    held_bytes_ -= call.request->body.size();
  } else {
    auto& lines = queued_[call.route->model];
    const auto line = lines.find(call.qos.key);
    line->second.erase(&call);
    if (line->second.empty()) {
      lines.erase(line);
    }
    if (call.is_traced) {
      noteQueueWait(call, context_.now);
    }
  }

  context_.deadlines.erase(deadlineOf(call));
  call.stage = Call::Stage::Loose;
  const Duration waited = context_.now - call.waiting_since;
  call.decision.waits[static_cast<size_t>(call.wait_reason)] += waited.count();
  return waited;
}

WaitedMicros WaitRegistry::waited() const {
  WaitedMicros waited = ends_less_starts_;
  for (size_t i = 0; i < waited.size(); ++i) {
    waited[i] += by_reason_[i] * context_.now.time_since_epoch().count();
  }
  return waited;
}

void WaitRegistry::freePlace(Call& call) {
  if (std::exchange(call.has_place, false)) {
    --routes_[call.route->model].places;
  }
}

} // namespace warmgate::router
