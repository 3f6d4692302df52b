// What other gateways' calls do to an endpoint's books, and what becomes of its own claims.
#include "router/endpoint/endpoint.h"

namespace warmgate::router {

using journal::Ending;

size_t Endpoint::onPeerSent(const Fingerprint& prompt) {
  const size_t cached = context_.index.pathOf(prompt)
                            .usedAfter(id_, std::max(cache_.horizon(), lapsedUntil()))
                            .length;
  backlog_.addUnseen(prompt.length() - cached);
  cache_.use(prompt, prompt.length(), context_.now);
  return cached;
}

void Endpoint::onPeerEnded(const Lease& lease, Ending ending, bool is_history) {
  const Fingerprint& prompt = *lease.began.prompt;
  if (ending != Ending::Answered) {
    if (lease.cached_before) {
      cache_.retract(prompt, *lease.cached_before, lease.heard_at);
    }
    return;
  }
  if (!lease.cached_before) {
    cache_.use(prompt, prompt.length(), context_.now);
  }
  if (!is_history) {
    context_.index.recordWarm(prompt, prompt.length(), id_, context_.now);
  }
}

void Endpoint::endClaim(WarmerId id, std::optional<LeaseConflict> rival) {
  if (!gate_.isClaiming(id)) {
    return;
  }
  const bool granted = rival.value_or(LeaseConflict::None) == LeaseConflict::None;
  Counters& counters = context_.counters;
  ++(!rival    ? counters.claims_unanswered
     : granted ? counters.claims_granted
               : counters.claims_lost);
  if (const auto& waiters = gate_.warmer(id).waiters;
      rival == LeaseConflict::Elsewhere && !waiters.empty()) {
    // None of them has left, so the prefix is not here, and they should follow the rival.
    const Call& first = *waiters.begin()->second;
    cache_.retractSince(*first.fingerprint, first.expected.cached,
                        first.placed_at.value_or(context_.now));
    context_.displacing.push_back(id_);
  }
  // The claim has kept a permit for it.
  if (Call* claimant = gate_.endClaim(id, granted)) {
    admit(*claimant, hasPermit());
  }
}

void Endpoint::onWarmerDeadline(WarmerId id) {
  if (gate_.isClaiming(id)) {
    endClaim(id, std::nullopt);
  } else {
    gate_.onWarmerDeadline(id);
  }
}

} // namespace warmgate::router
