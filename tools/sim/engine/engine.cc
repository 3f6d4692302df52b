#include "tools/sim/engine/engine.h"

#include "gateway/net/clock.h"

namespace warmgate::sim {

Engine::Engine(net::EventLoop& loop, const Options& options)
    : scheduler_(options), timer_(loop, [this](short) { advance(); }) {}

std::optional<JobId> Engine::submit(Job job, Receiver& receiver) {
  const bool was_idle = !scheduler_.nextDue();
  const auto id = scheduler_.submit(std::move(job), net::now());
  if (id) {
    receivers_.emplace(*id, &receiver);
    publishCounters();
  }
  if (was_idle) {
    setTimer();
  }
  return id;
}

void Engine::cancel(JobId id) {
  if (receivers_.erase(id) > 0) {
    scheduler_.cancel(id);
    publishCounters();
  }
}

void Engine::abort(JobId id) {
  ++aborted_;
  cancel(id);
  publishCounters();
}

void Engine::countRefusal() {
  ++refusals_;
  publishCounters();
}

bool Engine::clearCache() {
  const bool cleared = scheduler_.clearCache();
  publishEvents();
  return cleared;
}

void Engine::publishEvents() {
  if (const std::vector<CacheEvent> events = scheduler_.takeEvents(); !events.empty()) {
    on_cache_events(events);
  }
}

void Engine::advance() {
  const std::vector<Output> outputs = scheduler_.advance(net::now());
  publishCounters();
  publishEvents();
  for (const Output& output : outputs) {
    // An earlier token may have made the receiver cancel its job.
    if (const auto entry = receivers_.find(output.job); entry != receivers_.end()) {
      Receiver& receiver = *entry->second;
      if (output.last) {
        receivers_.erase(entry);
      }
      receiver.onOutput(output);
    }
  }
  setTimer();
}

void Engine::setTimer() {
  if (const auto due = scheduler_.nextDue()) {
    timer_.runAfter(*due - net::now());
  }
}

void Engine::publishCounters() {
  const std::lock_guard lock(published_mutex_);
  published_ = scheduler_.counters();
  published_.aborted = aborted_;
  published_.refusals = refusals_;
}

Counters Engine::counters() const {
  const std::lock_guard lock(published_mutex_);
  return published_;
}

} // namespace warmgate::sim
