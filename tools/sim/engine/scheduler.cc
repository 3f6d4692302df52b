#include "tools/sim/engine/scheduler.h"

#include <algorithm>

#include "config/base/assertion.h"

namespace warmgate::sim {
namespace {

constexpr size_t kProviderCacheEntries = 500'000;

} // namespace

size_t contextLimit(const Options& options) {
  if (options.provider != Provider::None) {
    return options.context_tokens;
  }
  const size_t whole_blocks = options.cache_tokens - options.cache_tokens % options.block_tokens;
  return std::min(options.context_tokens, whole_blocks);
}

Scheduler::Scheduler(Options options)
    : options_(std::move(options)), cache_(options_.cache_tokens / options_.block_tokens),
      provider_cache_(kProviderCacheEntries, options_.cache_delay) {}

std::optional<JobId> Scheduler::submit(Job job, MonoTime now) {
  ensure(!job.prompt.empty());
  ensure(job.prompt.size() + job.output_tokens <= contextLimit(options_));
  if (by_id_.size() >= options_.max_running + options_.max_waiting) {
    return std::nullopt;
  }
  Sequence& sequence = waiting_.emplace_back();
  sequence.id = ++last_id_;
  counters_.requests += job.is_embedding ? 0 : 1;
  sequence.arrival = now;
  sequence.prompt_tokens = job.prompt.size();
  sequence.final_tokens = job.prompt.size() + job.output_tokens;
  sequence.salt = job.salt;
  sequence.prompt_hash = hashTokens(job.prompt, 0);
  sequence.tokens = std::move(job.prompt);
  sequence.prices = job.prices;
  sequence.is_received = job.cached_at_prefill.has_value();
  sequence.cache_plan = std::move(job.cache_plan);
  // The cache is read on arrival, so that time spent queueing never turns a miss into a hit.
  sequence.cache = provider_cache_.read(sequence.cache_plan, now);
  extendChain(sequence);
  by_id_.emplace(sequence.id, std::prev(waiting_.end()));
  return sequence.id;
}

void Scheduler::cancel(JobId id) {
  const auto entry = by_id_.extract(id);
  if (!entry) {
    return;
  }
  const auto sequence = entry.mapped();
  if (sequence->running && !sequence->prefilled) {
    // Leaving early caches nothing at a provider, but the work so far is not free.
    billPrompt(sequence->computed_tokens, {.read = sequence->cache.read}, sequence->prices);
  }
  cache_.release(std::span(sequence->chain).first(sequence->shared_blocks),
                 sequence->private_blocks);
  (sequence->running ? running_ : waiting_).erase(sequence);
}

std::optional<MonoTime> Scheduler::nextDue() const {
  if (in_step_ || !running_.empty()) {
    return step_end_;
  }
  if (waiting_.empty()) {
    return std::nullopt;
  }
  return std::max(step_end_, waiting_.front().arrival);
}

std::vector<Output> Scheduler::advance(MonoTime now) {
  std::vector<Output> outputs;
  for (auto due = nextDue(); due && *due <= now; due = nextDue()) {
    if (in_step_) {
      endStep(outputs);
    } else {
      beginStep(*due);
    }
  }
  return outputs;
}

void Scheduler::beginStep(MonoTime start) {
  size_t budget = options_.chunk_tokens;
  size_t decoding = 0;
  for (Sequence& sequence : running_) {
    if (sequence.computed_tokens < sequence.prompt_tokens) {
      budget -= schedulePrefill(sequence, budget);
    } else {
      ++sequence.computed_tokens;
      ++decoding;
    }
  }
  // vLLM and SGLang look in their caches when a job's turn to compute comes. A provider looks when
  // the job comes in, so a burst misses however long its prefills then take.
  while ((budget > 0 || hosted() || shareOf(options_) == Share::Prefilled) && admitNext(start)) {
    budget -= schedulePrefill(running_.back(), budget);
  }
  const auto prefill_tokens = static_cast<int64_t>(options_.chunk_tokens - budget);
  const Duration prefill_time =
      Duration(std::chrono::seconds(prefill_tokens)) / static_cast<int64_t>(options_.prefill_rate);
  step_start_ = start;
  step_end_ = start + options_.step_time + prefill_time +
              options_.decode_time * static_cast<int64_t>(decoding);
  in_step_ = true;
}

bool Scheduler::admitNext(MonoTime start) {
  if (waiting_.empty() || waiting_.front().arrival > start ||
      running_.size() == options_.max_running) {
    return false;
  }
  Sequence& sequence = waiting_.front();
  if (!hosted() && !takeBlocks(sequence)) {
    return false;
  }
  sequence.computed_tokens = sequence.cache.read;
  if (sequence.is_received) {
    sequence.computed_tokens = sequence.prompt_tokens - 1;
    counters_.prompt_tokens_received += sequence.computed_tokens - sequence.cache.read;
  }
  sequence.running = true;
  counters_.prompt_tokens_admitted += sequence.prompt_tokens;
  counters_.prompt_tokens_cached += sequence.cache.read;
  running_.splice(running_.end(), waiting_, waiting_.begin());
  return true;
}

// A job takes all the blocks that it will ever need, so none is preempted later.
bool Scheduler::takeBlocks(Sequence& sequence) {
  const size_t block = options_.block_tokens;
  const std::span<const BlockHash> chain = sequence.chain;
  // The last prompt token is always computed, since it yields the first output.
  const size_t hits = cache_.match(chain.first((sequence.prompt_tokens - 1) / block));
  const size_t fresh = (sequence.final_tokens + block - 1) / block - hits;
  CacheEvent removal{CacheEvent::Kind::Removed};
  if (!cache_.acquire(chain.first(hits), fresh, options_.kv_events ? &removal.blocks : nullptr)) {
    return false;
  }
  if (!removal.blocks.empty()) {
    events_.push_back(std::move(removal));
  }
  sequence.shared_blocks = hits;
  sequence.private_blocks = fresh;
  sequence.cache = {.read = hits * block,
                    .written = ((sequence.prompt_tokens - 1) / block - hits) * block};
  return true;
}

size_t Scheduler::schedulePrefill(Sequence& sequence, size_t budget) {
  const size_t chunk = std::min(budget, sequence.prompt_tokens - sequence.computed_tokens);
  sequence.computed_tokens += chunk;
  counters_.prompt_tokens_computed += chunk;
  if (shareOf(options_) == Share::Scheduled) {
    publishComputed(sequence);
  }
  return chunk;
}

void Scheduler::endStep(std::vector<Output>& outputs) {
  in_step_ = false;
  for (auto next = running_.begin(); next != running_.end();) {
    Sequence& sequence = *next++;
    const bool is_in_prefill = sequence.computed_tokens < sequence.prompt_tokens;
    if (!is_in_prefill || shareOf(options_) == Share::Chunked) {
      publishComputed(sequence);
    }
    if (is_in_prefill) {
      continue;
    }
    if (!sequence.prefilled) {
      endPrefill(sequence);
    }
    outputs.push_back(generate(sequence));
    if (outputs.back().last) {
      counters_.prompt_tokens_finished += sequence.prompt_tokens;
      counters_.cached_tokens_finished += sequence.cache.read;
      cancel(sequence.id);
    }
  }
  recordStep();
}

void Scheduler::recordStep() {
  at_last_step_ = counters();
  for (auto job = waiting_.rbegin(); job != waiting_.rend() && job->arrival > step_start_; ++job) {
    --at_last_step_.waiting;
  }
}

void Scheduler::endPrefill(Sequence& sequence) {
  sequence.prefilled = true;
  counters_.prompt_tokens_prefilled += sequence.prompt_tokens;
  provider_cache_.write(sequence.cache_plan, sequence.cache, sequence.arrival, step_end_);
  billPrompt(sequence.prompt_tokens, sequence.cache, sequence.prices);
}

void Scheduler::billPrompt(size_t tokens, const CacheUse& use, const CachePrices& prices) {
  const size_t uncached = tokens - use.read - use.written;
  counters_.cache_writes += use.written > 0 ? 1 : 0;
  counters_.cache_write_tokens += use.written;
  counters_.cache_read_tokens += use.read;
  counters_.uncached_tokens += uncached;
  const auto cost = [this](size_t count, double ratio) {
    return static_cast<double>(count) * ratio * options_.input_price;
  };
  counters_.cost_usd_micros += cost(uncached, 1) + cost(use.read, prices.read) +
                               cost(use.written - use.written_long, prices.write) +
                               cost(use.written_long, prices.long_write);
}

Output Scheduler::generate(Sequence& sequence) {
  if (sequence.final_tokens == sequence.prompt_tokens) {
    return {.job = sequence.id, .cache = sequence.cache, .last = true};
  }
  const size_t index = sequence.tokens.size() - sequence.prompt_tokens;
  sequence.tokens.push_back(answerToken(sequence.prompt_hash, index));
  extendChain(sequence);
  ++counters_.output_tokens;
  counters_.cost_usd_micros += options_.output_price;
  return {.job = sequence.id,
          .token = sequence.tokens.back(),
          .cache = sequence.cache,
          .last = sequence.tokens.size() == sequence.final_tokens};
}

void Scheduler::extendChain(Sequence& sequence) const {
  const size_t block = options_.block_tokens;
  std::vector<BlockHash>& chain = sequence.chain;
  while (!hosted() && chain.size() < sequence.tokens.size() / block) {
    const auto tokens = std::span(sequence.tokens).subspan(chain.size() * block, block);
    chain.push_back(hashTokens(tokens, chain.empty() ? sequence.salt : chain.back()));
  }
}

void Scheduler::publishComputed(Sequence& sequence) {
  const size_t block = options_.block_tokens;
  bool continues = false;
  for (size_t& at = sequence.shared_blocks; !hosted() && at < sequence.computed_tokens / block;
       ++at) {
    --sequence.private_blocks;
    const bool is_news = cache_.publish(sequence.chain[at]) && options_.kv_events;
    if (!std::exchange(continues, is_news) && is_news) {
      events_.push_back({.parent = at > 0 ? std::optional(sequence.chain[at - 1]) : std::nullopt});
    }
    if (is_news) {
      events_.back().blocks.push_back(sequence.chain[at]);
      std::ranges::copy(std::span(sequence.tokens).subspan(at * block, block),
                        std::back_inserter(events_.back().tokens));
    }
  }
}

bool Scheduler::clearCache() {
  if (!running_.empty()) {
    return false;
  }
  cache_ = BlockCache(options_.cache_tokens / options_.block_tokens);
  if (options_.kv_events) {
    events_.push_back({CacheEvent::Kind::Cleared});
  }
  return true;
}

Counters Scheduler::counters() const {
  Counters counters = counters_;
  counters.running = running_.size();
  counters.waiting = waiting_.size();
  counters.held_blocks = cache_.held();
  return counters;
}

} // namespace warmgate::sim
