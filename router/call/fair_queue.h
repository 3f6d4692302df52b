#pragma once

#include <map>
#include <vector>

#include "router/call/call.h"

namespace warmgate::router {

// The calls that wait for one endpoint's permits. The highest priority goes first, its tenants
// share the work by weight (start-time fair queueing), and each tenant's calls keep their order of
// arrival. A call that has used half of its `max_wait` competes with the highest priority, so that
// none starves.
class FairQueue {
public:
  void push(Call& call);
  void erase(const Call& call);
  // The call's turn has come, and it takes so much work. It may still be in the queue.
  void endTurn(const Call& call, double work);
  // For work that shows only later, as its output does.
  void addWork(const Call& call, double work);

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
    uint64_t turn = 0; // It breaks ties.

    Call& head() const { return *calls.begin()->second; }
  };

  double startOf(const Call& call) const;
  std::pair<double, uint64_t> rankOf(const Flow& flow) const {
    return {startOf(flow.head()), flow.turn};
  }

  std::map<Hash, Flow> flows_; // None is empty.
  // In virtual time, by tenant. Work that nobody waited behind is forgotten.
  std::map<Hash, double> finishes_;
  std::optional<std::pair<Hash, double>> last_unqueued_; // It counts once a call waits behind it.
  double virtual_time_ = 0;
  uint64_t turns_ = 0;
  size_t size_ = 0;
};

} // namespace warmgate::router
