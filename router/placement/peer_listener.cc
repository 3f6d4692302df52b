#include "router/placement/peer_listener.h"

namespace warmgate::router {

// A losing request is kept too: its gateway may have timed out and sent the call anyway.
void PeerListener::onBegan(const Peer& peer, const PeerEvent& event) {
  Endpoint* endpoint = membership_.withSalt(event.endpoint);
  if (endpoint == nullptr || (peer.is_self && event.role == PeerEvent::Role::Warm)) {
    return;
  }
  if (event.is_repeated &&
      (peer.is_self || peer.is_history || !leases_.dropUnlisted(peer.id, event.id))) {
    return;
  }
  const LeaseConflict conflict =
      event.isLeaseRequest() ? leases_.conflictOf(event, endpoint->id) : LeaseConflict::None;
  Lease* lease = leases_.add(peer.id, {event, peer.run, peer.is_self, endpoint->id, clock_.now});
  if (lease != nullptr && conflict == LeaseConflict::None && !peer.is_history) {
    if (event.role != PeerEvent::Role::Warm) {
      leases_.list(*lease);
    }
    if (!peer.is_self) {
      lease->cached_before = endpoint->tracker.onPeerSent(event.prompt);
      lease->share.bytes = event.prompt->length() - *lease->cached_before;
      // A repeated one began at some earlier time.
      if (event.shows_prefill && !event.is_repeated) {
        endpoint->load.onSent(lease->share, lease->share.bytes, true);
      } else {
        endpoint->load.onPeerSent(lease->share.bytes);
      }
    }
  }
  if (peer.is_self && event.isLeaseRequest()) {
    admission_.onLeaseAnswered(*endpoint, event.id, conflict);
    scheduler_.settle(*endpoint);
  }
}

void PeerListener::onLoad(const Peer& peer, const PeerEvent& event) {
  Endpoint* endpoint = membership_.withSalt(event.endpoint);
  if (endpoint != nullptr && !peer.is_self) {
    setLoad(*endpoint, peer.id, event.load);
  }
}

void PeerListener::setLoad(Endpoint& endpoint, PeerId peer, const GatewayLoad& load) {
  const bool was_switching = endpoint.peers.sum().is_switching;
  endpoint.peers.set(peer, load, clock_.now);
  endpoint.load.setPeersDecoding(endpoint.peers.sum().decoding);
  if (was_switching && !endpoint.peers.sum().is_switching) {
    lifecycle_.doubtRole(endpoint);
  }
  lifecycle_.setClosed(endpoint, EndpointStatus::Closure::PeersSwitch,
                       endpoint.peers.sum().is_switching);
  if (load.role && endpoint.status.hasAutomaticRole() &&
      endpoint.status.profile().hand_off != config::HandOff::Bootstrap) {
    lifecycle_.moveToRole(endpoint, *load.role, "another gateway of the cluster chose it");
  }
  if (!endpoints_.crowded.empty() || !endpoints_.displacing.empty() || endpoint.waiting() > 0) {
    scheduler_.settle(endpoint);
  }
}

void PeerListener::expireLoads() {
  for (Endpoint* endpoint : endpoints_.all()) {
    for (const PeerId peer : endpoint->peers.silentSince(clock_.now - 3 * kLoadsRepeatEvery)) {
      setLoad(*endpoint, peer, {});
    }
  }
}

void PeerListener::forget(PeerId peer) {
  for (const WarmerId id : leases_.heldBy(peer)) {
    onEnded({peer}, {PeerEvent::Kind::Ended, id, journal::Ending::Abandoned});
  }
  decoding_.erase(decoding_.lower_bound({peer, 0}), decoding_.upper_bound({peer, UINT64_MAX}));
  for (Endpoint* endpoint : endpoints_.all()) {
    setLoad(*endpoint, peer, {});
  }
}

void PeerListener::onFinished(const Peer& peer, const PeerEvent& event) {
  const auto call = decoding_.extract({peer.id, event.id});
  if (Endpoint* endpoint = call ? membership_.withSalt(call.mapped().first) : nullptr) {
    endpoint->tracker.onPeerFinished(call.mapped().second, event.output_bytes);
  }
}

void PeerListener::onEnded(const Peer& peer, const PeerEvent& event) {
  constexpr size_t kMaxDecoding = 65'536;
  const journal::Ending ending = event.ending;
  std::optional<Lease> lease = leases_.take(peer.id, event.id);
  Endpoint* endpoint = lease && !lease->is_own ? endpoints_.find(lease->endpoint) : nullptr;
  if (endpoint == nullptr || endpoint->status.salt() != lease->began.endpoint) {
    return;
  }
  if (ending == journal::Ending::Answered) {
    endpoint->onFirstToken(lease->share, !peer.is_history);
  }
  endpoint->load.onGone(lease->share);
  endpoint->tracker.onPeerEnded(*lease, ending, peer.is_history);
  if (event.goes_on && decoding_.size() < kMaxDecoding) {
    decoding_[{peer.id, event.id}] = {lease->began.endpoint, lease->began.prompt};
    endpoint->tracker.onPeerDecodes(lease->began.prompt);
  }
  if (Gate& gate = endpoint->gate; gate.warmers.has(lease->warmer)) {
    gate.holds.end(gate.warmers.at(lease->warmer), ending);
    scheduler_.settle(*endpoint);
  }
}

} // namespace warmgate::router
