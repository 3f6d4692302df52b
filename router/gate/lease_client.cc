#include "router/gate/lease_client.h"

namespace warmgate::router {
namespace {

using journal::Ending;

// Waiting for a lease may add at most a twentieth to a lone call's prefill time.
constexpr int kPrefillsInLeaseTimeout = 20;
constexpr Duration kMaxLeaseTimeout = std::chrono::milliseconds(250);
constexpr int kMaxLeaseRequests = 4;

PeerEvent::Role coldRoleOf(const Call& call, bool prewarms) {
  return prewarms || call.attempt.shows_prefill ? PeerEvent::Role::Warmer : PeerEvent::Role::Unseen;
}

} // namespace

PeerEvent LeaseClient::beganOf(WarmerId id, CallId sender, const Request& request, size_t length,
                               PeerEvent::Role role) const {
  PeerEvent event{.id = id,
                  .call = sender,
                  .endpoint = view_.status.salt(),
                  .role = role,
                  .prompt = request.read().fingerprint(),
                  .shows_prefill = role == PeerEvent::Role::Warmer};
  if (const std::vector<BlockHash>& blocks = event.prompt->blocks();
      length < event.prompt->length()) {
    const auto end = blocks.begin() + static_cast<ptrdiff_t>(event.prompt->blocksWithin(length));
    event.prompt = std::make_shared<const Fingerprint>(std::vector<BlockHash>(blocks.begin(), end));
  }
  for (const Breakpoint& breakpoint : request.breakpoints) {
    event.breakpoints.push_back(breakpoint.position);
  }
  return event;
}

// A marker of ours is known only here, so a pre-warm that adds one can serve no other gateway.
std::optional<Plan> LeaseClient::planRequest(const Call& call, const Plan& plan,
                                             bool has_permit) const {
  const auto* prewarm = std::get_if<step::Prewarm>(&plan.step);
  const auto* pass = std::get_if<step::Pass>(&plan.step);
  const bool prewarms = prewarm != nullptr && !prewarm->mark;
  const bool leaves = pass != nullptr && has_permit && pass->verdict != journal::Verdict::TooShort;
  if (view_.outbox.sharing() != Sharing::Leases || !(prewarms || leaves) ||
      call.gate.lease_requests >= kMaxLeaseRequests ||
      call.attempt.lease.suits(prewarms, plan.length)) {
    return std::nullopt;
  }
  const size_t length = prewarms ? plan.length : call.request->shareable;
  const size_t warm = strategy_->warmLength(call).value_or(length);
  const size_t covered =
      std::max(warm, view_.leases.covered(call, view_.endpoint, coldRoleOf(call, prewarms)));
  const size_t floor = covered + call.min_shared;
  if (length < floor || !waits_.canHold(call, nullptr)) {
    return std::nullopt;
  }
  const Duration timeout =
      std::min(view_.rates.prefillTime(length - covered) / kPrefillsInLeaseTimeout,
               kMaxLeaseTimeout) -
      call.decision.lease_wait;
  if (timeout <= Duration::zero()) {
    return std::nullopt;
  }
  if (const auto pending = warmers_.leaseRequests().nearest(call.shareable());
      pending.common >= floor && pending.owner->timer->at() <= view_.clock.now + timeout) {
    return Plan{step::Join{pending.owner}, pending.common};
  }
  return Plan{step::RequestLease{prewarms, floor, timeout}, length};
}

Warmer& LeaseClient::request(const Call& call, const step::RequestLease& step, size_t length) {
  Warmer& request = warmers_.create(kind::LeaseRequest{step.is_for_prewarm}, call.id, call.worker);
  warmers_.list(request, call.request, length);
  PeerEvent event =
      beganOf(request.id, call.id, *call.request, step.is_for_prewarm ? length : call.length(),
              coldRoleOf(call, step.is_for_prewarm));
  const bool may_move = call.route().policy == config::Policy::Prefix && !call.pinned &&
                        call.pool->members().size() > 1;
  event.yields_here = step.floor;
  event.yields_elsewhere =
      may_move ? std::max(step.floor, call.reachable + call.min_shared) : SIZE_MAX;
  request.is_published = view_.outbox.publish(std::move(event));
  warmers_.setTimeout(request, step.timeout);
  return request;
}

Call* LeaseClient::endRequest(WarmerId id, bool granted) {
  Warmer& request = warmers_.at(id);
  const auto sender = request.waiters.find(request.sender);
  Call* holder = granted && sender != request.waiters.end() ? sender->second : nullptr;
  if (holder != nullptr) {
    holds_.detach(*holder, Ending::Answered);
    holder->attempt.lease = {id, request.length, request.as<kind::LeaseRequest>()->is_for_prewarm};
    request.is_published = false;
  }
  holds_.end(request, Ending::Abandoned);
  return holder;
}

Warmer& LeaseClient::awaitPeer(const Call& call, const step::AwaitPeer& step) {
  Lease& lease = *step.lease;
  if (!warmers_.has(lease.warmer)) {
    Warmer& peer =
        warmers_.create(kind::Peer{lease.run, lease.began.id}, lease.began.call, call.worker);
    peer.started_at = lease.heard_at;
    lease.warmer = peer.id;
    if (step.timeout) {
      lease.timeout_at = view_.clock.now + *step.timeout;
      warmers_.setTimeout(peer, *step.timeout);
    }
  }
  return warmers_.at(lease.warmer);
}

void LeaseClient::publishSent(Call& call) {
  if (call.attempt.lease.suits(false, 0)) {
    return;
  }
  endLease(call, Ending::Abandoned);
  if (view_.outbox.sharing() != Sharing::Off && call.length() >= kBlockBytes) {
    const WarmerId id = view_.outbox.newWarmerId();
    const auto role = call.attempt.cold_position ? coldRoleOf(call, false) : PeerEvent::Role::Warm;
    PeerEvent event = beganOf(id, call.id, *call.request, call.length(), role);
    event.shows_prefill = call.attempt.shows_prefill;
    call.attempt.lease.id = view_.outbox.publish(std::move(event)) ? id : 0;
  }
}

void LeaseClient::publishStart(Warmer& prewarm) {
  if (view_.outbox.sharing() != Sharing::Off && !prewarm.is_published && !prewarm.mark()) {
    prewarm.is_published = view_.outbox.publish(beganOf(
        prewarm.id, prewarm.sender, *prewarm.request, prewarm.length, PeerEvent::Role::Warmer));
  }
}

void LeaseClient::endLease(Call& call, Ending ending) {
  if (const WarmerId id = std::exchange(call.attempt.lease, {}).id) {
    const bool goes_on = ending == Ending::Answered && call.is<stage::Sent>();
    call.attempt.decodes_as = goes_on ? id : 0;
    view_.outbox.publishEnd(id, ending, goes_on);
  }
}

} // namespace warmgate::router
