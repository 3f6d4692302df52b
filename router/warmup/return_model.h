#pragma once

#include <array>

#include "config/base/lru_map.h"
#include "config/base/units.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

// Learns when idle prefixes come back to one endpoint, whether or not they were kept alive. Time is
// counted in periods between renewals, and each prefix weighs as much as its length.
class ReturnModel {
public:
  static constexpr size_t kMaxPeriods = 24;

  // The prefix has gone unused for one period. A later prompt may lack its last `slack` bytes.
  void onIdle(const Fingerprint& prompt, size_t length, size_t slack, Duration period,
              MonoTime now);
  // The prompt's first `seen` bytes are an earlier prompt's.
  void onUsed(const Fingerprint& prompt, size_t seen, size_t slack, MonoTime now);
  // Optimal stopping: whether some run of renewals, from this one on, saves more than it costs.
  // A return saves `gain` times the price of a renewal.
  bool isWorthRenewing(size_t period, double gain) const;

private:
  struct Idle {
    MonoTime since;
    Duration period{};
    double bytes = 0;
  };

  LruMap<Hash, Idle> idle_;
  double all_ = 0;
  std::array<double, kMaxPeriods + 1> returned_{}; // By the whole periods that they were idle for.
  MonoTime faded_at_;
};

} // namespace warmgate::router
