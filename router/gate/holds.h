#pragma once

#include "router/gate/strategy.h"
#include "router/queue/wait_registry.h"

namespace warmgate::router {

// The calls that one endpoint's gate holds: how each wait begins and ends. Calls that it lets go
// are kept, unassigned, for the endpoint to admit again.
class Holds {
public:
  Holds(const EndpointView& view, const CurrentStrategy& strategy, Warmers& warmers,
        WaitRegistry& waits)
      : view_(view), strategy_(strategy), warmers_(warmers), waits_(waits) {}

  // The call waits for the first `length` bytes of its prompt.
  void attach(Call& call, Warmer& warmer, size_t length);
  void detach(Call& call, journal::Ending ending);
  // The call's wait has timed out, and it will not be held again.
  void expire(Call& call);
  // Its prefix has become warm without its warmer.
  void letPass(Call& call);
  // Releases all the warmer's waiters.
  void release(Warmer& warmer, journal::Ending ending);
  // Releases them, and erases the warmer.
  void end(Warmer& warmer, journal::Ending ending);
  // Releases the warmer's waiters as soon as the cache can be read.
  void onAnswered(Warmer& warmer);

  // A listed call, held or queued, can be found as a sharer by later calls.
  void list(Call& call);
  void unlist(Call& call) { waiting_.erase(call.gate.position); }
  const PromptSet<Call>& waiting() const { return waiting_; }

  // The first released call. Null if there is none, or if `queued` precedes it.
  Call* takeReleased(const Call* queued);
  // The prompts that have become warm since the last look, while any call was held.
  std::vector<std::shared_ptr<const Fingerprint>> takeWarmed() {
    return std::exchange(warmed_, {});
  }
  void onWarm(const std::shared_ptr<const Fingerprint>& prompt, size_t length);
  size_t size() const { return held_; }

private:
  void letGo(Call& call) { released_.emplace(std::pair(-call.qos.priority, call.id), &call); }
  void noteUnheld(Call& call, const Warmer& warmer) const;

  const EndpointView& view_;
  const CurrentStrategy& strategy_;
  Warmers& warmers_;
  WaitRegistry& waits_;
  PromptSet<Call> waiting_;
  std::map<std::pair<int, CallId>, Call*> released_; // By falling priority, and then arrival.
  std::vector<std::shared_ptr<const Fingerprint>> warmed_;
  size_t held_ = 0;
};

// The verdict `Held` is the most informative one, so it is never overwritten.
inline void setVerdict(Call& call, journal::Verdict verdict) {
  if (call.decision.gate != journal::Verdict::Held) {
    call.decision.gate = verdict;
  }
}

} // namespace warmgate::router
