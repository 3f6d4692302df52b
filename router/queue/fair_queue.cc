#include "router/queue/fair_queue.h"

#include <algorithm>

#include "router/queue/wait_registry.h"

namespace warmgate::router {

void FairQueue::push(Call& call) {
  const auto [line, is_new] = lines_.try_emplace(call.qos.key);
  line->second.turn = is_new ? ++turns_ : line->second.turn;
  line->second.calls.emplace(call.id, &call);
  ++size_;
}

void FairQueue::erase(const Call& call) {
  const auto line = lines_.find(call.qos.key);
  line->second.calls.erase(call.id);
  --size_;
  if (line->second.calls.empty()) {
    lines_.erase(line);
  }
}

void FairQueue::endTurn(const Call& call) {
  if (const auto line = lines_.find(call.qos.key); line != lines_.end()) {
    line->second.turn = ++turns_;
  }
}

Call* FairQueue::next(MonoTime now) const {
  int highest = INT_MIN;
  for (const auto& [key, line] : lines_) {
    highest = std::max(highest, line.head().qos.priority);
  }
  const Line* first = nullptr;
  for (const auto& [key, line] : lines_) {
    const Call& head = line.head();
    const bool is_due =
        head.qos.priority == highest || 2 * timeQueued(head, now) >= head.maxWait();
    if (is_due && (first == nullptr || line.turn < first->turn)) {
      first = &line;
    }
  }
  return first != nullptr ? &first->head() : nullptr;
}

std::vector<Call*> FairQueue::front(MonoTime now, size_t most) const {
  std::vector<std::pair<std::tuple<bool, int, size_t, uint64_t>, Call*>> ranked;
  const Call* first = next(now);
  for (const auto& [key, line] : lines_) {
    size_t round = 0;
    for (auto at = line.calls.begin(); at != line.calls.end() && round < most; ++at, ++round) {
      Call* call = at->second;
      ranked.push_back({{call != first, -call->qos.priority, round, line.turn}, call});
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
  const auto longest = std::ranges::max_element(
      lines_, {}, [](const auto& line) { return line.second.calls.size(); });
  std::vector<Call*> calls(longest == lines_.end() ? 0
                                                   : std::min(most, longest->second.calls.size()));
  if (!calls.empty()) {
    std::transform(std::prev(longest->second.calls.end(), std::ssize(calls)),
                   longest->second.calls.end(), calls.begin(),
                   [](const auto& entry) { return entry.second; });
  }
  return calls;
}

size_t FairQueue::aheadOf(const Call& newcomer) const {
  const auto own = lines_.find(newcomer.qos.key);
  const size_t rounds = 1 + (own != lines_.end() ? own->second.calls.size() : 0);
  size_t ahead = 0;
  for (const auto& [key, line] : lines_) {
    const int priority = line.head().qos.priority;
    if (priority >= newcomer.qos.priority) {
      ahead += priority > newcomer.qos.priority ? line.calls.size()
                                                  : std::min(line.calls.size(), rounds);
    }
  }
  return ahead;
}

} // namespace warmgate::router
