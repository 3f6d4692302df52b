#include "router/pool/turn_history.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {

void TurnHistory::addGap(Duration gap) {
  gaps_[turns_++ % gaps_.size()] = gap;
}

Duration TurnHistory::gapOf(size_t percent) const {
  auto gaps = gaps_;
  const size_t count = std::min(turns_, gaps.size());
  const size_t rank = count * percent / 100;
  std::nth_element(gaps.data(), gaps.data() + rank, gaps.data() + count);
  return gaps[rank];
}

void TurnHistory::addLoss(size_t bytes, MonoTime now, Duration memory) {
  lost_bytes_ = lostBytes(now, memory) + static_cast<double>(bytes);
  lost_at_ = now;
}

double TurnHistory::lostBytes(MonoTime now, Duration memory) const {
  return lost_bytes_ * std::exp(-toSeconds(now - lost_at_) / toSeconds(memory));
}

bool TurnHistory::hasServedBelow(int priority, MonoTime since) const {
  return std::any_of(last_warm_turns_.begin(), last_warm_turns_.lower_bound(priority),
                     [since](const auto& turn) { return turn.second > since; });
}

} // namespace warmgate::router
