#include "router/gate/strategies/hosted_strategy.h"

namespace warmgate::router {

Plan HostedStrategy::plan(const Call& call, const Sharers& sharers) const {
  const ModelRules rules = rulesOf(call);
  Sharers here = sharers;
  // Below its minimum a provider caches nothing, and does not say so.
  here.shortest = view_.rates.bytesOf(rules.min_tokens, &call.prompt());
  if (call.request->shareable < here.shortest) {
    return Plan::pass(journal::Verdict::TooShort);
  }
  return rules.at_breakpoints ? breakpoints_.plan(call, here) : any_prefix_.plan(call, here);
}

std::optional<size_t> HostedStrategy::warmLength(const Call& call) const {
  if (!rulesOf(call).at_breakpoints) {
    return any_prefix_.warmLength(call);
  }
  return call.request->breakpoints.empty() ? std::nullopt
                                           : std::optional(breakpoints_.warmLength(call));
}

std::optional<MonoTime> HostedStrategy::unseenSince(const Call& call, size_t length) const {
  return rulesOf(call).at_breakpoints ? breakpoints_.unseenSince(call, length)
                                      : any_prefix_.unseenSince(call, length);
}

std::optional<SlotCopy> HostedStrategy::onCallSent(Call& call) {
  call.attempt.at_breakpoints = call.length() >= call.min_shared &&
                                call.route().prewarm.mode != config::GateMode::Off &&
                                rulesOf(call).at_breakpoints;
  if (!call.attempt.at_breakpoints) {
    return any_prefix_.onCallSent(call);
  }
  breakpoints_.onCallSent(call);
  return std::nullopt;
}

void HostedStrategy::onCallPrefilled(Call& call) {
  if (call.attempt.at_breakpoints) {
    breakpoints_.onCallPrefilled(call, rulesOf(call), releaseDelay());
  } else {
    any_prefix_.onCallPrefilled(call);
  }
}

std::optional<Renewable> HostedStrategy::renewableOf(const Call& answered) const {
  const ModelRules rules = rulesOf(answered);
  const std::optional<Renewable> entry = answered.attempt.at_breakpoints
                                             ? BreakpointStrategy::renewableOf(answered, rules)
                                             : any_prefix_.renewableOf(answered);
  const bool cached =
      entry && entry->length >= view_.rates.bytesOf(rules.min_tokens, &answered.prompt());
  return cached ? entry : std::nullopt;
}

void HostedStrategy::onCallGone(Call& call, const Reply* reply) {
  if (call.attempt.at_breakpoints) {
    breakpoints_.onCallGone(call, reply);
  } else {
    any_prefix_.onCallGone(call, reply);
  }
}

std::optional<SlotCopy> HostedStrategy::onPrewarmEnded(const Warmer& prewarm, const Reply* reply) {
  const ModelRules rules = view_.rulesOf(*prewarm.as<kind::Prewarm>()->pool, *prewarm.request);
  if (reply != nullptr && rules.at_breakpoints) {
    breakpoints_.onPrewarmAnswered(prewarm, rules, releaseDelay());
  }
  return any_prefix_.onPrewarmEnded(prewarm, reply);
}

} // namespace warmgate::router
