#pragma once

#include "router/protocol/api.h"
#include "router/stats.h"

namespace warmgate::router {

// Counts one endpoint's cache hits. An engine omits the count of cached tokens when it is zero, or
// always if its flags say so. Calls without a count are therefore uncounted until the engine first
// gives one, and then are misses. `journal::HitCounter` applies the same rule to the records.
class HitCounter {
public:
  // `reachable_share` of the prompt was cached somewhere. True if the call is an implied miss.
  bool add(const Dialect& dialect, const journal::Usage& usage, double reachable_share,
           Counters& fleet);
  // A restarted engine may have other flags.
  void onRestart();

  // True once, if the engine has given no count.
  bool takeAdvice() { return !gives_counts_ && !std::exchange(has_advised_, true); }
  const Hits& hits() const { return hits_; }

private:
  struct Uncounted {
    uint64_t calls = 0;
    uint64_t prompt_tokens = 0;
    uint64_t reachable_tokens = 0;
  };

  Hits hits_;
  Uncounted uncounted_; // Since the engine started.
  bool gives_counts_ = false;
  bool has_advised_ = false;
};

} // namespace warmgate::router
