#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "router/pool/cache_estimate.h"
#include "router/context.h"
#include "router/protocol/rewrite/prewarm_policy.h"
#include "router/pool/rates.h"

namespace warmgate::router {

// Who else at this endpoint wants a call's prefix.
struct Sharers {
  const PromptSet<Warmer>& warmers;
  PromptSet<Warmer>::Match warmer; // The one that covers most of it.
  PromptSet<Call>::Match waiter;   // The held or queued call that shares most of it.
  size_t declared = 0;             // To be pre-warmed even for a lone call.
  size_t shortest = 0;             // The endpoint caches no shorter prefix.
  bool has_permit = false;         // The call would be sent now, if not held.
};

// What should become of a call at the gate.
struct Plan {
  enum class Step : uint8_t {
    Pass,
    Join,     // Wait for `warmer`.
    Follow,   // Wait for the first output of `other`.
    TakeTurn, // Wait for `other` to end.
    Prewarm,  // Send one, after withdrawing `other` if that is set.
    Restore,
    AwaitPeer, // Wait for `lease`.
    ClaimToSend,
    ClaimToPrewarm,
  };

  Step step = Step::Pass;
  journal::Verdict verdict = journal::Verdict::Lone; // For Pass.
  size_t length = 0;                                 // The part to wait for; for Prewarm, a cut.
  // With `no_gain` it is what a call in prefill shares, which this one will not wait for.
  Call* other = nullptr;
  std::optional<Duration> timeout; // If the other's end or output is only a guess.
  std::optional<size_t> mark;       // For Prewarm: where a cache marker must be added.
  Warmer* warmer = nullptr;         // For Join.
  Lease* lease = nullptr;
  size_t quorum = 1; // For Prewarm.
  size_t floor = 0;  // For a claim: the shortest prefix that is worth a wait.

  Call* withdraws() const { return step == Step::Prewarm ? other : nullptr; }
};

// A cache entry that a call has just used, and that a pre-warm could keep from lapsing.
struct Renewable {
  size_t length = 0;
  std::optional<size_t> mark;
  Duration lifetime{};
};

// One engine kind's way of warming, and what it believes of one endpoint's cache. A restart
// replaces it, and it hears no more of what was sent before.
class WarmingStrategy {
public:
  virtual ~WarmingStrategy() = default;

  virtual void configure(const config::Endpoint& /*settings*/) {}

  virtual void onCallArrived(const Call& /*call*/) {}
  // For a readable call that is long enough to be gated. It changes nothing.
  virtual Plan plan(const Call& call, const Sharers& sharers) const = 0;
  // How much of a prefix it holds, if it knows that better than the index does.
  virtual std::optional<size_t> holds(const Fingerprint& /*prompt*/, size_t /*length*/) const {
    return std::nullopt;
  }
  // How much of its prompt a call can use now. Absent if other gateways cannot help with the rest.
  virtual std::optional<size_t> warmLength(const Call& /*call*/) const { return std::nullopt; }
  // When an unstreamed call was sent that is computing the first `length` bytes of this one's.
  virtual std::optional<MonoTime> unseenSince(const Call& /*call*/, size_t /*length*/) const {
    return std::nullopt;
  }
  virtual bool hasRoom() const { return true; }
  virtual Duration warmingTime(size_t length) const = 0;
  // How long after an answer its prefix can be read from the cache.
  virtual Duration releaseDelay() const { return {}; }

  // These two may give a copy to run beside the request.
  virtual std::optional<SlotCopy> onCallSent(Call& call) = 0;
  virtual std::optional<SlotCopy> onPrewarmSent(Warmer& /*prewarm*/) { return std::nullopt; }
  virtual void onCallAnswered(Call& call) = 0;
  virtual std::optional<Renewable> renewableOf(const Call& /*answered*/) const {
    return std::nullopt;
  }
  // It ended or was withdrawn. `reply` is null if there was none.
  virtual void onCallGone(Call& call, const Reply* reply) = 0;
  // `reply` is null unless it answered. Gives the copy that its waiters need next, if any.
  virtual std::optional<SlotCopy> onPrewarmEnded(const Warmer& prewarm, const Reply* reply) = 0;

  // Only engines that plan or give copies implement these.
  virtual SlotCopy beginRestore(const Call& /*call*/) { return {}; }
  // Gives the number of slots that were meant to be filled and were not.
  virtual size_t onCopyEnded(const SlotCopy& /*copy*/) { return 0; }
};

// What an engine needs of the endpoint that it stands for.
struct EndpointView {
  EndpointId endpoint;
  Context& context;
  Rates& rates;
  CacheEstimate& cache;
  const config::Endpoint& settings;
  const config::EngineKind& kind;

  PrewarmPolicy policyFor(const config::Route& route, const Request& request) const {
    const std::string& renamed = route.modelAt(endpoint);
    return {request,
            {kind, rulesFor(settings, renamed.empty() ? request.scan.model : renamed)},
            settings.isThirdParty()};
  }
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
