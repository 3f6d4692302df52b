#pragma once

#include <list>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tools/sim/engine/block_cache.h"
#include "tools/sim/engine/counters.h"
#include "tools/sim/engine/job.h"
#include "tools/sim/engine/provider_cache.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// The most tokens, prompt and output together, that one job may have.
size_t contextLimit(const Options& options);

// Continuous batching, first come first served. Each step computes a chunk of prompt tokens and
// one output token for every job that is past its prompt. It has no clock and does no I/O.
// With a provider, that provider's cache takes the place of the blocks, and memory sets no limit.
class Scheduler {
public:
  explicit Scheduler(Options options);

  // The job must be within `contextLimit`. Nothing if the queue is full.
  std::optional<JobId> submit(Job job, MonoTime now);
  // Frees the job's place at once. The step under way takes as long as it would have.
  void cancel(JobId id);
  // Runs the steps that end by `now` and returns their tokens in order. Each step starts when the
  // one before it ended, so calling late does not slow the engine.
  std::vector<Output> advance(MonoTime now);
  // When `advance` next has something to do. Nothing while idle.
  std::optional<MonoTime> nextDue() const;

  // False while a job holds blocks.
  bool clearCache();
  // There are none without `kv_events`.
  std::vector<CacheEvent> takeEvents() { return std::exchange(events_, {}); }

  // All but `aborted` and `refusals`.
  Counters counters() const;
  // As the latest step left them. Jobs that arrived during it are not yet waiting.
  const Counters& countersAtLastStep() const { return at_last_step_; }

private:
  struct Sequence {
    JobId id = 0;
    MonoTime arrival;
    std::vector<Token> tokens; // The prompt, then the output so far.
    size_t prompt_tokens = 0;
    size_t final_tokens = 0;
    uint64_t salt = 0;
    uint64_t prompt_hash = 0;
    std::vector<BlockHash> chain; // Of every whole block of `tokens`.
    size_t shared_blocks = 0;     // The start of `chain` that it holds in the cache.
    size_t private_blocks = 0;
    CachePlan cache_plan;
    CacheUse cache;
    CachePrices prices;
    size_t computed_tokens = 0; // Including the cached ones, and those of the step under way.
    bool is_received = false;
    bool running = false;
    bool prefilled = false;
  };
  using Sequences = std::list<Sequence>;

  void beginStep(MonoTime start);
  bool admitNext(MonoTime start);
  bool takeBlocks(Sequence& sequence);
  size_t schedulePrefill(Sequence& sequence, size_t budget);
  void endStep(std::vector<Output>& outputs);
  void recordStep();
  void endPrefill(Sequence& sequence);
  void billPrompt(size_t tokens, const CacheUse& use, const CachePrices& prices);
  Output generate(Sequence& sequence);
  void extendChain(Sequence& sequence) const;
  void publishComputed(Sequence& sequence);
  bool hosted() const { return options_.provider != Provider::None; }

  Options options_;
  BlockCache cache_;
  ProviderCache provider_cache_;
  JobId last_id_ = 0;
  Sequences waiting_;
  Sequences running_;
  std::unordered_map<JobId, Sequences::iterator> by_id_;
  bool in_step_ = false;
  MonoTime step_start_;
  MonoTime step_end_; // Of the step under way, else of the last one.
  std::vector<CacheEvent> events_;
  Counters counters_;
  Counters at_last_step_;
};

} // namespace warmgate::sim
