#include "router/warmup/return_model.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kMaxIdle = 32'768;
constexpr int kPeriodsInHalfLife = 256;

} // namespace

void ReturnModel::onIdle(const Fingerprint& prompt, size_t length, size_t slack, Duration period,
                         MonoTime now) {
  if (now - faded_at_ > kPeriodsInHalfLife * period) {
    faded_at_ = now;
    all_ /= 2;
    for (double& bytes : returned_) {
      bytes /= 2;
    }
  }
  all_ += static_cast<double>(length);
  idle_.put(prompt.lastBlockWithin(length - slack / 2).hash,
            {now - period, period, static_cast<double>(length)});
  if (idle_.size() > kMaxIdle) {
    idle_.dropOldest();
  }
}

void ReturnModel::onUsed(const Fingerprint& prompt, size_t seen, size_t slack, MonoTime now) {
  const std::vector<BlockHash>& blocks = prompt.blocks();
  for (size_t i = idle_.size() > 0 ? prompt.blocksWithin(seen) : 0; i > 0; --i) {
    if (const Idle* idle = idle_.find(blocks[i - 1].hash)) {
      if (const auto periods = static_cast<size_t>((now - idle->since) / idle->period);
          periods <= kMaxPeriods) {
        returned_[std::max<size_t>(periods, 1)] += idle->bytes;
      }
      idle_.erase(blocks[i - 1].hash);
      return;
    }
    if (blocks[i - 1].end + slack / 2 < seen) {
      return;
    }
  }
}

bool ReturnModel::isWorthRenewing(size_t period, double gain) const {
  double away = all_;
  double balance = 0;
  for (size_t each = 1; each <= kMaxPeriods; away -= returned_[each++]) {
    balance += each >= period ? gain * returned_[each] - std::max(away, returned_[each]) : 0;
    if (balance > 0) {
      return true;
    }
  }
  return false;
}

} // namespace warmgate::router
