#include "router/engines/cold_calls.h"

namespace warmgate::router {
namespace {

// For the network and the provider's own queue.
constexpr Duration kPrefillSlack = std::chrono::seconds(1);

} // namespace

PromptSet<Call>& ColdCalls::setOf(const Call& call) {
  return call.request->scan.stream ? streamed_ : unstreamed_;
}

void ColdCalls::erase(Call& call) {
  if (call.cold_seat) {
    setOf(call).erase(call.cold_seat);
  }
}

std::optional<Plan> planPatience(const Call& call, ColdCalls::Match first, const EngineSite& site) {
  const Call& other = *first.owner;
  const MonoTime prefilled_at =
      other.sent_at + kPrefillSlack + site.rates.prefillTime(other.length() - other.expected_warm);
  const Duration patience = std::min(prefilled_at - site.context.now,
                                     call.route->prewarm.hold_max.value_or(Duration::max()) / 2);
  if (other.outlasted_waiters || patience <= Duration::zero()) {
    return std::nullopt;
  }
  return Plan{.step = Plan::Step::Follow,
              .length = first.common,
              .other = first.owner,
              .patience = patience};
}

} // namespace warmgate::router
