#include "router/waiting_room.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace warmgate::router {
namespace {

using journal::Code;

Deadline deadlineOf(const Call& call) {
  return {call.deadline, Deadline::Of::Call, call.id, call.orders.endpoint.value_or(0)};
}

Duration timeHeld(const Call& call) {
  return Duration(call.orders.waits[static_cast<size_t>(Code::PrefixHeld)]);
}

Duration timeQueued(const Call& call) {
  const journal::WaitTimes& waits = call.orders.waits;
  return Duration(std::accumulate(waits.begin(), waits.end(), int64_t{0})) - timeHeld(call);
}

Duration timeLeft(const Call& call, Code reason) {
  if (reason == Code::PrefixHeld) {
    return call.hold_max - timeHeld(call);
  }
  const config::Fallback* overflow = nextOverflow(call);
  const Duration max_wait = call.route->queue.max_wait;
  return std::min(max_wait, overflow != nullptr ? *overflow->after : max_wait) - timeQueued(call);
}

} // namespace

Duration queueTimeLeft(const Call& call) {
  return call.route->queue.max_wait - timeQueued(call);
}

const config::Fallback* nextOverflow(const Call& call) {
  const auto ahead = std::span(call.route->fallback).subspan(call.next_overflow);
  const auto found =
      std::ranges::find_if(ahead, [](const auto& fallback) { return fallback.after.has_value(); });
  return found != ahead.end() ? &*found : nullptr;
}

void WaitingRoom::configure(const config::Config& config) {
  max_held_bytes_ = config.limits.max_buffered / 2;
  std::erase_if(routes_, [](const auto& route) { return route.second.places == 0; });
}

WaitingRoom::RouteCounts WaitingRoom::countsOf(const Call& call) const {
  const auto found = routes_.find(call.route->model);
  return found == routes_.end() ? RouteCounts() : found->second;
}

bool WaitingRoom::canQueue(const Call& call) const {
  return call.has_place || countsOf(call).places < call.route->queue.max_waiting;
}

bool WaitingRoom::canHold(const Call& call, const Call* also) const {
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

void WaitingRoom::enter(Call& call, Code reason) {
  const bool held = reason == Code::PrefixHeld;
  call.stage = held ? Call::Stage::Held : Call::Stage::Queued;
  call.orders.action = Orders::Action::Wait;
  call.wait_reason = reason;
  call.waiting_since = context_.now;
  call.deadline = context_.now + std::max(timeLeft(call, reason), Duration::zero());
  context_.deadlines.insert(deadlineOf(call));

  RouteCounts& counts = routes_[call.route->model];
  counts.places += std::exchange(call.has_place, true) ? 0 : 1;
  ++by_reason_[static_cast<size_t>(reason)];
  if (held) {
    ++counts.held;
    held_bytes_ += call.request->body.size();
  }
}

Duration WaitingRoom::leave(Call& call) {
  --by_reason_[static_cast<size_t>(call.wait_reason)];
  if (call.stage == Call::Stage::Held) {
    --routes_[call.route->model].held;
    held_bytes_ -= call.request->body.size();
  }

  context_.deadlines.erase(deadlineOf(call));
  call.stage = Call::Stage::Loose;
  const Duration waited = context_.now - call.waiting_since;
  call.orders.waits[static_cast<size_t>(call.wait_reason)] += waited.count();
  return waited;
}

void WaitingRoom::freePlace(Call& call) {
  if (std::exchange(call.has_place, false)) {
    --routes_[call.route->model].places;
  }
}

} // namespace warmgate::router
