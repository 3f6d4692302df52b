#pragma once

#include <map>
#include <vector>

#include "router/call/call.h"

namespace warmgate::router {

// The calls that wait for one endpoint's permits. The highest priority goes first, its tenants
// take turns (round robin), and each tenant's calls keep their order of arrival. A call that has
// used half of its `max_wait` takes turns with the highest priority, so that none starves.
class FairQueue {
public:
  void push(Call& call);
  void erase(const Call& call);
  // Its tenant goes to the back. The call may still be in the queue.
  void endTurn(const Call& call);

  // Null if it is empty.
  Call* next(MonoTime now) const;
  // At most `most`: the next call, and then the others in roughly their order.
  std::vector<Call*> front(MonoTime now, size_t most) const;
  // At most `most`, from the end of the longest flow, in their order.
  std::vector<Call*> back(size_t most) const;
  // About how many would go before a newcomer.
  size_t aheadOf(const Call& newcomer) const;

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

private:
  struct Flow {
    std::map<CallId, Call*> calls;
    uint64_t turn = 0;

    Call& head() const { return *calls.begin()->second; }
  };

  std::map<Hash, Flow> flows_; // None is empty.
  uint64_t turns_ = 0;
  size_t size_ = 0;
};

} // namespace warmgate::router
