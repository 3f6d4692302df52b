#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "gateway/net/event_loop.h"
#include "tools/sim/engine/scheduler.h"

namespace warmgate::sim {

// Runs a scheduler in real time on a loop, and hands each token to the receiver of its job.
class Engine {
public:
  class Receiver {
  public:
    virtual ~Receiver() = default;
    virtual void onOutput(const Output& output) = 0;
  };

  Engine(net::EventLoop& loop, const Options& options);

  // Nothing if the queue is full. No output comes from inside this call.
  std::optional<JobId> submit(Job job, Receiver& receiver);
  // No more output comes. A job that has ended is left alone.
  void cancel(JobId id);
  // Cancels a job whose client has left, and counts that.
  void abort(JobId id);
  void countRefusal();
  // False while a job holds blocks.
  bool clearCache();

  const Counters& countersAtLastStep() const { return scheduler_.countersAtLastStep(); }
  // Safe to call from any thread.
  Counters counters() const;

  // It must be set if the options have `kv_events`.
  std::function<void(const std::vector<CacheEvent>&)> on_cache_events;

private:
  void advance();
  void setTimer();
  void publishCounters();
  void publishEvents();

  Scheduler scheduler_;
  net::Event timer_;
  std::unordered_map<JobId, Receiver*> receivers_;
  uint64_t aborted_ = 0;
  uint64_t refusals_ = 0;
  mutable std::mutex published_mutex_;
  Counters published_;
};

} // namespace warmgate::sim
