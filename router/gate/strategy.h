#pragma once

#include "router/gate/endpoint_view.h"
#include "router/gate/plan.h"
#include "router/gate/warmers.h"

namespace warmgate::router {

// Who else at this endpoint wants a call's prefix.
struct Sharers {
  const Warmers& warmers;
  PromptSet<Warmer>::Match warmer; // The one that covers most of it.
  PromptSet<Call>::Match waiter;   // The held or queued call that shares most of it.
  size_t declared = 0;             // To be pre-warmed even for a lone call.
  size_t shortest = 0;             // The endpoint caches no shorter prefix.
  bool has_permit = false;         // The call would be sent now, if not held.
};

// A cache entry that a call has just used, and that a pre-warm could keep from lapsing.
struct Renewable {
  size_t length = 0;
  std::optional<size_t> mark;
  Duration lifetime{};
};

// Who should wait for what, at one kind of cache, and what that cache is believed to hold. A
// restart of the engine replaces the strategy, and the new one hears nothing of what was sent
// before.
class WarmingStrategy {
public:
  explicit WarmingStrategy(const EndpointView& view) : view_(view) {}
  virtual ~WarmingStrategy() = default;

  virtual void onCallArrived(const Call& /*call*/) {}
  // For a readable call that is long enough to be gated. It changes nothing.
  virtual Plan plan(const Call& call, const Sharers& sharers) const = 0;
  // How much of a prefix the cache holds, if the strategy knows that better than the index does.
  virtual std::optional<size_t> holds(const Fingerprint& /*prompt*/, size_t /*length*/) const {
    return std::nullopt;
  }
  // How much of its prompt a call can use now. Absent if other gateways cannot help with the rest.
  virtual std::optional<size_t> warmLength(const Call& /*call*/) const { return std::nullopt; }
  // The send time of an unstreamed call that is computing this call's first `length` bytes.
  virtual std::optional<MonoTime> unseenSince(const Call& /*call*/, size_t /*length*/) const {
    return std::nullopt;
  }
  // How long a prefix stays warm. Absent if only other prefixes push it out.
  virtual std::optional<Duration> lifetime(std::string_view /*model*/) const {
    return std::nullopt;
  }
  virtual bool hasIdleSlot() const { return true; }
  virtual Duration warmingTime(size_t length) const = 0;
  // How long after an answer its prefix can be read from the cache.
  virtual Duration releaseDelay() const { return {}; }

  // These two may give a copy to run beside the request.
  virtual std::optional<SlotCopy> onCallSent(Call& call) = 0;
  virtual std::optional<SlotCopy> onPrewarmSent(Warmer& /*prewarm*/) { return std::nullopt; }
  virtual void onCallPrefilled(Call& call) = 0;
  virtual std::optional<Renewable> renewableOf(const Call& /*answered*/) const {
    return std::nullopt;
  }
  // It ended or was withdrawn. `reply` is null if there was none.
  virtual void onCallGone(Call& call, const Reply* reply) = 0;
  // `reply` is null unless it answered. Returns the copy that its waiters need next, if any.
  virtual std::optional<SlotCopy> onPrewarmEnded(const Warmer& prewarm, const Reply* reply) = 0;

  // Only strategies that plan or give copies implement these.
  virtual SlotCopy beginRestore(const Call& /*call*/) { return {}; }
  // Returns the number of slots that were meant to be filled and were not.
  virtual size_t onCopyEnded(const SlotCopy& /*copy*/) { return 0; }

  // Whether the prefix has answered since `horizon`, and has been used since `evicted`.
  bool isWarm(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
              MonoTime horizon, MonoTime evicted) const {
    const size_t warm = std::min(path.warmAfter(view_.endpoint, horizon, evicted).length,
                                 holds(prompt, length).value_or(SIZE_MAX));
    return prompt.blocksWithin(warm) >= prompt.blocksWithin(length);
  }

protected:
  const EndpointView& view_;
};

// An endpoint's strategy. Calls and warmers keep its epoch, to detect that it has been replaced.
struct CurrentStrategy {
  std::unique_ptr<WarmingStrategy> strategy; // Null until the endpoint has been up.
  uint64_t epoch = 1;

  WarmingStrategy* operator->() const { return strategy.get(); }
  // Null if the strategy has been replaced since then.
  WarmingStrategy* of(uint64_t then) const { return then == epoch ? strategy.get() : nullptr; }
};

// How much of a call's prompt came from the cache, if the endpoint said.
inline std::optional<size_t> cachedBytes(const Call& call, const journal::Usage& usage) {
  const int64_t input = usage.input_tokens.value_or(0);
  if (!usage.cache_read_tokens || input == 0) {
    return std::nullopt;
  }
  const double share = static_cast<double>(*usage.cache_read_tokens) / static_cast<double>(input);
  return static_cast<size_t>(std::min(share, 1.0) * static_cast<double>(call.length()));
}

} // namespace warmgate::router
