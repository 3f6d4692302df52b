#pragma once

#include "router/gate/strategies/cache_entries.h"
#include "router/gate/strategies/cold_calls.h"
#include "router/protocol/provider.h"

namespace warmgate::router {

// Warming for the models of a provider that cache only at breakpoints. A call gains from a warmer
// only where the one writes and the other can read.
class BreakpointStrategy {
public:
  explicit BreakpointStrategy(const EndpointView& view) : view_(view) {}

  Plan plan(const Call& call, const Sharers& sharers) const;
  size_t warmLength(const Call& call) const {
    return std::max(warmStartOf(call).length, call.attempt.warmed_to);
  }
  std::optional<MonoTime> unseenSince(const Call& call, size_t length) const {
    return cold_.unseenSince(call, length, view_);
  }
  void onCallSent(Call& call);
  void onCallPrefilled(Call& call, const ModelRules& rules, Duration release_delay);
  void onCallGone(Call& call, const Reply* reply);
  void onPrewarmAnswered(const Warmer& prewarm, const ModelRules& rules, Duration release_delay);
  static std::optional<Renewable> renewableOf(const Call& answered, const ModelRules& rules);

private:
  // The deepest entry that a call can read, and the marker that it needs for that.
  struct WarmStart {
    size_t length = 0;
    std::optional<Hash> entry;
    std::optional<size_t> mark;
  };

  // What a request that has answered has left in the cache.
  struct Writes {
    const Request& request;
    size_t length = 0;
    std::optional<size_t> mark;
    MonoTime sent_at;
  };

  WarmStart warmStartOf(const Call& call) const;
  // The best lease of another gateway. `common` is the length that the call could read from it.
  Leases::Match peerOf(const Call& call, PeerEvent::Role role) const;
  // `floor` is the shortest prefix that is worth a wait.
  std::optional<Plan> planWait(const Call& call, const Sharers& sharers, size_t floor,
                               const Patience& patience) const;
  std::optional<Plan> planPrewarm(const Call& call, const Sharers& sharers, size_t floor,
                                  const Patience& patience) const;
  void record(const Writes& writes, const ModelRules& rules, Duration release_delay);

  const EndpointView& view_;
  CacheEntries entries_;
  ColdCalls cold_;
};

} // namespace warmgate::router
