#include "router/call/fair_queue.h"

#include <algorithm>

namespace warmgate::router {

void FairQueue::push(Call& call) {
  if (const auto last = std::exchange(last_unqueued_, std::nullopt)) {
    finishes_.insert(*last);
  }
  const auto [flow, is_new] = flows_.try_emplace(call.qos.key);
  flow->second.turn = is_new ? ++turns_ : flow->second.turn;
  flow->second.calls.emplace(call.id, &call);
  ++size_;
}

void FairQueue::erase(const Call& call) {
  const auto flow = flows_.find(call.qos.key);
  flow->second.calls.erase(call.id);
  --size_;
  if (flow->second.calls.empty()) {
    flows_.erase(flow);
  }
}

double FairQueue::startOf(const Call& call) const {
  const auto finish = finishes_.find(call.qos.key);
  return finish != finishes_.end() ? std::max(finish->second, virtual_time_) : virtual_time_;
}

void FairQueue::endTurn(const Call& call, double work) {
  if (flows_.empty()) {
    finishes_.clear();
    virtual_time_ = 0;
    last_unqueued_ = {call.qos.key, work / call.qos.weight};
    return;
  }
  if (const auto flow = flows_.find(call.qos.key); flow != flows_.end()) {
    flow->second.turn = ++turns_;
  }
  // A call may go out of turn, as from the gate, and must not cancel the others' debts then.
  double earliest = startOf(call);
  for (const auto& [key, flow] : flows_) {
    if (flow.head().qos.priority >= call.qos.priority) {
      earliest = std::min(earliest, startOf(flow.head()));
    }
  }
  addWork(call, work);
  virtual_time_ = earliest;
}

void FairQueue::addWork(const Call& call, double work) {
  if (!flows_.empty()) {
    const double finish = startOf(call) + work / call.qos.weight;
    finishes_[call.qos.key] = finish;
  }
}

Call* FairQueue::next(MonoTime now) const {
  int highest = INT_MIN;
  for (const auto& [key, flow] : flows_) {
    highest = std::max(highest, flow.head().qos.priority);
  }
  const Flow* first = nullptr;
  for (const auto& [key, flow] : flows_) {
    const Call& head = flow.head();
    const bool is_due = head.qos.priority == highest || 2 * timeQueued(head, now) >= head.maxWait();
    if (is_due && (first == nullptr || rankOf(flow) < rankOf(*first))) {
      first = &flow;
    }
  }
  return first != nullptr ? &first->head() : nullptr;
}

std::vector<Call*> FairQueue::front(MonoTime now, size_t most) const {
  std::vector<std::pair<std::tuple<bool, int, size_t, std::pair<double, uint64_t>>, Call*>> ranked;
  const Call* first = next(now);
  for (const auto& [key, flow] : flows_) {
    size_t round = 0;
    for (auto at = flow.calls.begin(); at != flow.calls.end() && round < most; ++at, ++round) {
      Call* call = at->second;
      // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `first` can be null
      ranked.push_back({{call != first, -call->qos.priority, round, rankOf(flow)}, call});
    }
  }
  std::ranges::sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<Call*> calls(std::min(most, ranked.size()));
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i] = ranked[i].second;
  }
  return calls;
}

std::vector<Call*> FairQueue::back(size_t most) const {
  if (flows_.empty()) {
    return {};
  }
  const auto length_of = [](const auto& flow) { return flow.second.calls.size(); };
  const auto& longest = std::ranges::max_element(flows_, {}, length_of)->second.calls;
  std::vector<Call*> calls(std::min(most, longest.size()));
  std::transform(std::prev(longest.end(), std::ssize(calls)), longest.end(), calls.begin(),
                 [](const auto& entry) { return entry.second; });
  return calls;
}

size_t FairQueue::aheadOf(const Call& newcomer) const {
  const auto own = flows_.find(newcomer.qos.key);
  const size_t rounds = 1 + (own != flows_.end() ? own->second.calls.size() : 0);
  size_t ahead = 0;
  for (const auto& [key, flow] : flows_) {
    const int priority = flow.head().qos.priority;
    if (priority >= newcomer.qos.priority) {
      ahead += priority > newcomer.qos.priority ? flow.calls.size()
                                                : std::min(flow.calls.size(), rounds);
    }
  }
  return ahead;
}

} // namespace warmgate::router
