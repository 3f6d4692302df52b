#include "router/placement/peer_listener.h"

namespace warmgate::router {

// A losing request is kept too: its gateway may have timed out and sent the call anyway.
void PeerListener::onBegan(const Peer& peer, const PeerEvent& event) {
  Endpoint* endpoint = membership_.withSalt(event.endpoint);
  if (endpoint == nullptr || (peer.is_self && event.role == PeerEvent::Role::Warm)) {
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
      endpoint->load.addUnseen(event.prompt->length() - *lease->cached_before);
    }
  }
  if (peer.is_self && event.isLeaseRequest()) {
    admission_.onLeaseAnswered(*endpoint, event.id, conflict);
    scheduler_.settle(*endpoint);
  }
}

void PeerListener::onEnded(const Peer& peer, WarmerId id, journal::Ending ending) {
  const std::optional<Lease> lease = leases_.take(peer.id, id);
  Endpoint* endpoint = lease && !lease->is_own ? endpoints_.find(lease->endpoint) : nullptr;
  if (endpoint == nullptr || endpoint->status.salt() != lease->began.endpoint) {
    return;
  }
  endpoint->tracker.onPeerEnded(*lease, ending, peer.is_history);
  if (Gate& gate = endpoint->gate; gate.warmers.has(lease->warmer)) {
    gate.holds.end(gate.warmers.at(lease->warmer), ending);
    scheduler_.settle(*endpoint);
  }
}

} // namespace warmgate::router
