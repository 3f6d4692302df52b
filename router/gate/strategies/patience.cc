#include "router/gate/strategies/patience.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

// A warmer may have this many times the waiter's own prefill left. Up to there, the wait is traded
// for computing the prefix once.
constexpr size_t kMostPrefills = 2;
// For the network and the engine's own queue. A model that hides its reasoning is expected to be
// silent, so it gets less.
constexpr Duration kSlack = 3s;
constexpr Duration kSlackIfHidden = 1s;

} // namespace

bool Patience::endsSoon(size_t length, MonoTime began) const {
  const size_t most = warm_ + kMostPrefills * (call_.length() - std::min(call_.length(), warm_));
  return length <= most || (view_.rates.hasMeasuredPrefill() &&
                            view_.rates.prefillTime(length - most) <= view_.clock.now - began);
}

Duration Patience::timeLeft(MonoTime began, size_t bytes) const {
  const bool is_hidden = view_.status.profile().isHosted() && call_.dialect->hides_reasoning &&
                         view_.rulesOf(*call_.pool, *call_.request).reasons;
  const Duration prefill = view_.rates.prefillTime(bytes);
  return began + (is_hidden ? kSlackIfHidden + prefill : kSlack + 2 * prefill) - view_.clock.now;
}

Duration Patience::timeLeft(const Call& lead) const {
  const Attempt& attempt = lead.attempt;
  // A provider computes prompts side by side.
  const double ahead = view_.status.profile().isHosted() ? 0 : attempt.share.bytes_ahead;
  const size_t bytes = static_cast<size_t>(ahead) + lead.length() - attempt.expected_warm;
  return attempt.outlasted_waiters ? Duration::zero() : timeLeft(attempt.sent_at, bytes);
}

Duration Patience::timeLeft(const Lease& lease) const {
  const size_t bytes = lease.began.prompt->length() - lease.cached_before.value_or(0);
  return lease.timeout_at <= view_.clock.now ? Duration::zero() : timeLeft(lease.heard_at, bytes);
}

} // namespace warmgate::router
