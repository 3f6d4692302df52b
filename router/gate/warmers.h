#pragma once

#include "router/gate/warmer.h"

namespace warmgate::router {

// One endpoint's warmers, by id and by prompt.
class Warmers {
public:
  Warmers(EndpointId endpoint, const Clock& clock, TimerQueue& timers, Outbox& outbox)
      : endpoint_(endpoint), clock_(clock), timers_(timers), outbox_(outbox) {}

  // A warmer that began as a lease passes that lease's `id`, by which the cluster knows it.
  Warmer& create(Warmer::Kind kind, CallId sender, WorkerId worker, WarmerId id = 0);
  // Lets calls find it by the first `length` bytes of this prompt.
  void list(Warmer& warmer, std::shared_ptr<const Request> request, size_t length);
  void unlist(Warmer& warmer) { setOf(warmer).erase(warmer.position); }
  void setTimeout(Warmer& warmer, Duration timeout);
  void publishEnd(Warmer& warmer, journal::Ending ending);
  // It must have no waiters.
  void erase(Warmer& warmer);

  Warmer& at(WarmerId id) { return by_id_.at(id); }
  const Warmer& at(WarmerId id) const { return by_id_.at(id); }
  bool has(WarmerId id) const { return by_id_.contains(id); }
  std::vector<WarmerId> ids() const;
  bool empty() const { return by_id_.empty(); }
  const PromptSet<Warmer>& joinable() const { return joinable_; }
  const PromptSet<Warmer>& leaseRequests() const { return lease_requests_; }
  size_t countLeaseRequests() const { return lease_request_count_; }

private:
  PromptSet<Warmer>& setOf(const Warmer& warmer) {
    return warmer.isLeaseRequest() ? lease_requests_ : joinable_;
  }

  const EndpointId endpoint_;
  const Clock& clock_;
  TimerQueue& timers_;
  Outbox& outbox_;
  std::map<WarmerId, Warmer> by_id_;
  PromptSet<Warmer> joinable_;
  PromptSet<Warmer> lease_requests_;
  size_t lease_request_count_ = 0;
};

} // namespace warmgate::router
