#pragma once

#include "router/cluster/leases.h"
#include "router/gate/warmer.h"

namespace warmgate::router {

namespace step {

struct Pass {
  journal::Verdict verdict;
};
// Wait for a warmer that is on its way.
struct Join {
  Warmer* warmer;
};
// Wait for a running call's first output, or for its end.
struct Follow {
  Call* lead;
  std::optional<Duration> timeout; // Set if that moment cannot be observed.
  bool until_end = false;
};
// Send a pre-warm, and wait for it.
struct Prewarm {
  std::optional<size_t> mark; // Where a cache marker must be added.
  Call* withdraws = nullptr;  // A running call that is called back to wait too.
  size_t quorum = 1;
};
// Restore a slot from a file, and wait for that.
struct Restore {};
struct AwaitPeer {
  Lease* lease;
  std::optional<Duration> timeout;
};
// Ask the cluster whether another gateway is about to compute the same prefix.
struct RequestLease {
  bool is_for_prewarm;
  size_t floor; // The shortest prefix that is worth a wait.
  Duration timeout;
};

} // namespace step

// What should become of a call at the gate.
struct Plan {
  std::variant<step::Pass, step::Join, step::Follow, step::Prewarm, step::Restore, step::AwaitPeer,
               step::RequestLease>
      step;
  // The length of the prefix to wait for. With the verdict `no_gain`, it is the length that the
  // call shares with a running prefill that it will not wait for.
  size_t length = 0;

  static Plan pass(journal::Verdict verdict = journal::Verdict::Lone) {
    return {step::Pass{verdict}};
  }
  bool holds() const { return !std::holds_alternative<step::Pass>(step); }
  Call* withdraws() const {
    const auto* prewarm = std::get_if<step::Prewarm>(&step);
    return prewarm != nullptr ? prewarm->withdraws : nullptr;
  }
};

} // namespace warmgate::router
