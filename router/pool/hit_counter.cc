#include "router/pool/hit_counter.h"

#include <algorithm>

namespace warmgate::router {

bool HitCounter::add(const Dialect& dialect, const journal::Usage& usage, double reachable_share,
                     Counters& fleet) {
  if (!usage.input_tokens || !dialect.isGated()) {
    return false;
  }
  if (usage.cache_read_tokens && !dialect.always_counts_cache_hits) {
    gives_counts_ = true;
    hits_.uncounted_calls -= uncounted_.calls;
    hits_.prompt_tokens += uncounted_.prompt_tokens;
    fleet.reachable_tokens += uncounted_.reachable_tokens;
    uncounted_ = {};
  }
  const auto reachable =
      static_cast<int64_t>(reachable_share * static_cast<double>(*usage.input_tokens));
  if (!usage.cache_read_tokens && !gives_counts_) {
    ++hits_.uncounted_calls;
    ++uncounted_.calls;
    uncounted_.prompt_tokens += *usage.input_tokens;
    uncounted_.reachable_tokens += reachable;
    return false;
  }
  const int64_t cached = usage.cache_read_tokens.value_or(0);
  hits_.prompt_tokens += *usage.input_tokens;
  hits_.cached_tokens += cached;
  fleet.hit_tokens += cached;
  fleet.reachable_tokens += std::max(reachable, cached);
  return !usage.cache_read_tokens;
}

void HitCounter::onRestart() {
  gives_counts_ = false;
  uncounted_ = {};
}

} // namespace warmgate::router
