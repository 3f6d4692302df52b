// The gate in a cluster: what it tells the other gateways, how it claims a cold prefix, and how its
// calls wait for theirs.
#include <algorithm>

#include "router/gate/gate.h"

namespace warmgate::router {
namespace {

using journal::Ending;
using journal::Verdict;
using journal::WarmerKind;
using Role = PeerEvent::Role;

// A lone call may lose a twentieth of its time to first token.
constexpr int kPrefillsInPatience = 20;
constexpr Duration kMaxPatience = std::chrono::milliseconds(250);
constexpr int kMaxClaims = 4;

Role coldRoleOf(const Call& call, bool prewarms) {
  return prewarms || call.shows_prefill ? Role::Warmer : Role::Unseen;
}

PeerEvent beganOf(WarmerId id, CallId sender, const Request& request, size_t length, Role role) {
  PeerEvent notice{.id = id, .call = sender, .role = role, .prompt = request.read().fingerprint()};
  if (const std::vector<BlockHash>& marks = notice.prompt->blocks(); length < notice.prompt->length()) {
    const auto end = marks.begin() + static_cast<ptrdiff_t>(notice.prompt->blocksWithin(length));
    notice.prompt = std::make_shared<const Fingerprint>(std::vector<BlockHash>(marks.begin(), end));
  }
  for (const Breakpoint& breakpoint : request.breakpoints) {
    notice.breakpoints.push_back(breakpoint.position);
  }
  return notice;
}

} // namespace

// A marker of ours is known only here, so a pre-warm that adds one can serve no other gateway.
std::optional<Plan> Gate::planClaim(const Call& call, const Plan& plan, bool has_permit) const {
  const bool prewarms = plan.step == Plan::Step::Prewarm && !plan.mark;
  const bool leaves =
      plan.step == Plan::Step::Pass && has_permit && plan.verdict != Verdict::TooShort;
  if (context_.sharing != Sharing::Leases || !(prewarms || leaves) || call.claims >= kMaxClaims ||
      call.lease.suits(prewarms, plan.length)) {
    return std::nullopt;
  }
  const size_t length = prewarms ? plan.length : call.request->shareable;
  const size_t warm = engine_->warmLength(call).value_or(length);
  const size_t covered =
      std::max(warm, context_.leases.covered(call, site_.endpoint, coldRoleOf(call, prewarms)));
  const size_t floor = covered + call.min_shared;
  if (length < floor || !room_.canHold(call, nullptr)) {
    return std::nullopt;
  }
  const Duration timeout =
      std::min(site_.rates.prefillTime(length - covered) / kPrefillsInPatience, kMaxPatience) -
      call.decision.lease_wait;
  if (timeout <= Duration::zero()) {
    return std::nullopt;
  }
  if (const auto pending = claims_.nearest(call.shareable());
      pending.common >= floor && pending.owner->deadline <= context_.now + timeout) {
    return Plan{.step = Plan::Step::Join, .length = pending.common, .warmer = pending.owner};
  }
  return Plan{.step = prewarms ? Plan::Step::ClaimToPrewarm : Plan::Step::ClaimToSend,
              .length = length,
              .timeout = timeout,
              .floor = floor};
}

Warmer& Gate::claim(Call& call, const Plan& plan) {
  Warmer& claim = create(WarmerKind::Peer, call.id, call.worker);
  claim.stage = Warmer::Stage::Claiming;
  claim.is_for_prewarm = plan.step == Plan::Step::ClaimToPrewarm;
  claim.request = call.request;
  claim.length = plan.length;
  claim.seat = claims_.insert(claim.prefix(), claim);
  ++pending_claims_;
  PeerEvent notice =
      beganOf(claim.id, call.id, *call.request, claim.is_for_prewarm ? plan.length : call.length(),
              coldRoleOf(call, claim.is_for_prewarm));
  const bool may_move = call.route->policy == config::Policy::Prefix && !call.pinned &&
                        call.route->endpoints.size() > 1;
  notice.yields_here = plan.floor;
  notice.yields_elsewhere =
      may_move ? std::max(plan.floor, call.reachable + call.min_shared) : SIZE_MAX;
  claim.is_announced = announce(std::move(notice));
  setDeadline(claim, context_.now + plan.timeout.value_or(Duration()));
  return claim;
}

bool Gate::isClaiming(WarmerId id) const {
  return has(id) && warmer(id).stage == Warmer::Stage::Claiming;
}

Call* Gate::endClaim(WarmerId id, bool granted) {
  Warmer& claim = warmers_.at(id);
  const auto sender = claim.waiters.find(claim.sender);
  Call* claimant = granted && sender != claim.waiters.end() ? sender->second : nullptr;
  if (claimant != nullptr) {
    detach(*claimant, Ending::Answered);
    claimant->lease = {id, claim.length, claim.is_for_prewarm};
    claim.is_announced = false;
  }
  release(claim, Ending::Abandoned);
  erase(claim);
  return claimant;
}

Warmer& Gate::awaitPeer(const Call& call, const Plan& plan) {
  Lease& lease = *plan.lease;
  if (!has(lease.warmer)) {
    Warmer& peer = create(WarmerKind::Peer, lease.began.call, call.worker);
    peer.peer_run = lease.run;
    peer.started_at = lease.heard_at;
    peer.peer_id = lease.began.id;
    lease.warmer = peer.id;
    if (plan.timeout) {
      lease.patience_ends = context_.now + *plan.timeout;
      setDeadline(peer, lease.patience_ends);
    }
  }
  return warmers_.at(lease.warmer);
}

void Gate::onPeerEnded(WarmerId id, Ending ending) {
  Warmer& peer = warmers_.at(id);
  release(peer, ending);
  erase(peer);
}

bool Gate::announce(PeerEvent notice) {
  notice.endpoint = salt_;
  return context_.announce(std::move(notice));
}

void Gate::announceSent(Call& call) {
  if (call.lease.suits(false, 0)) {
    return;
  }
  endLease(call, Ending::Abandoned);
  if (context_.sharing != Sharing::Off && call.length() >= kBlockBytes) {
    const WarmerId id = ++context_.last_warmer;
    const Role role = call.cold_seat ? coldRoleOf(call, false) : Role::Warm;
    call.lease.id = announce(beganOf(id, call.id, *call.request, call.length(), role)) ? id : 0;
  }
}

void Gate::announceStart(Warmer& prewarm) {
  if (context_.sharing != Sharing::Off && !prewarm.is_announced && !prewarm.mark) {
    prewarm.is_announced = announce(
        beganOf(prewarm.id, prewarm.sender, *prewarm.request, prewarm.length, Role::Warmer));
  }
}

void Gate::announceEnd(Warmer& warmer, Ending ending) {
  if (std::exchange(warmer.is_announced, false)) {
    announce({.kind = PeerEvent::Kind::Ended, .id = warmer.id, .ending = ending});
  }
}

void Gate::endLease(Call& call, Ending ending) {
  if (const WarmerId id = std::exchange(call.lease, {}).id) {
    announce({.kind = PeerEvent::Kind::Ended, .id = id, .ending = ending});
  }
}

} // namespace warmgate::router
