#include "router/gate/strategies/hosted_strategy.h"

namespace warmgate::router {

void HostedStrategy::configure(const config::Endpoint& settings) {
  settings_ = settings;
  any_prefix_.configure(settings);
}

ModelRules HostedStrategy::rulesOf(const config::Route& route, const Request& request) const {
  const std::string& renamed = route.modelAt(site_.endpoint);
  return rulesFor(settings_, renamed.empty() ? request.scan.model : renamed);
}

Plan HostedStrategy::plan(const Call& call, const Sharers& sharers) const {
  const ModelRules rules = rulesOf(call);
  Sharers here = sharers;
  // Below its minimum a provider caches nothing, and does not say so.
  here.shortest = site_.rates.bytesOf(rules.min_tokens, call.prompt());
  if (call.request->shareable < here.shortest) {
    return {.verdict = journal::Verdict::TooShort};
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
  call.at_breakpoints = call.length() >= call.min_shared &&
                        call.route->prewarm.mode != config::GateMode::Off &&
                        rulesOf(call).at_breakpoints;
  if (!call.at_breakpoints) {
    return any_prefix_.onCallSent(call);
  }
  breakpoints_.onCallSent(call);
  return std::nullopt;
}

void HostedStrategy::onCallAnswered(Call& call) {
  if (call.at_breakpoints) {
    breakpoints_.onCallAnswered(call, rulesOf(call), releaseDelay());
  } else {
    any_prefix_.onCallAnswered(call);
  }
}

std::optional<Renewable> HostedStrategy::renewableOf(const Call& answered) const {
  const ModelRules rules = rulesOf(answered);
  const std::optional<Renewable> entry = answered.at_breakpoints
                                             ? BreakpointStrategy::renewableOf(answered, rules)
                                             : any_prefix_.renewableOf(answered);
  const bool cached =
      entry && entry->length >= site_.rates.bytesOf(rules.min_tokens, answered.prompt());
  return cached ? entry : std::nullopt;
}

void HostedStrategy::onCallGone(Call& call, const Reply* reply) {
  if (call.at_breakpoints) {
    breakpoints_.onCallGone(call, reply);
  } else {
    any_prefix_.onCallGone(call, reply);
  }
}

std::optional<SlotCopy> HostedStrategy::onPrewarmEnded(const Warmer& prewarm, const Reply* reply) {
  const ModelRules rules = rulesOf(*prewarm.route, *prewarm.request);
  if (reply != nullptr && rules.at_breakpoints) {
    breakpoints_.onPrewarmAnswered(prewarm, rules, releaseDelay());
  }
  return any_prefix_.onPrewarmEnded(prewarm, reply);
}

} // namespace warmgate::router
