#include "router/placement/peer_listener.h"

namespace warmgate::router {

using journal::Ending;

void Peers::hear(const Speaker& speaker, const PeerEvent& notice) {
  if (notice.kind == PeerEvent::Kind::Began) {
    onBegan(speaker, notice);
  } else {
    onEnded(speaker, notice.id, notice.ending);
  }
}

void Peers::forget(uint64_t speaker) {
  for (const WarmerId id : context_.leases.heldBy(speaker)) {
    onEnded({.id = speaker}, id, Ending::Abandoned);
  }
}

// A void claim is kept too: if its gateway did not hear the verdict in time, it has left anyway.
void Peers::onBegan(const Speaker& speaker, const PeerEvent& notice) {
  Endpoint* endpoint = fleet_.withSalt(notice.endpoint);
  if (endpoint == nullptr || (speaker.is_self && notice.role == PeerEvent::Role::Warm)) {
    return;
  }
  const LeaseConflict rival =
      notice.isClaim() ? context_.leases.rivalOf(notice, endpoint->id()) : LeaseConflict::None;
  Lease* lease = context_.leases.add(speaker.id, {.began = notice,
                                                  .run = speaker.run,
                                                  .is_own = speaker.is_self,
                                                  .endpoint = endpoint->id(),
                                                  .heard_at = context_.now});
  if (lease != nullptr && rival == LeaseConflict::None && !speaker.is_history) {
    if (notice.role != PeerEvent::Role::Warm) {
      context_.leases.seat(*lease);
    }
    if (!speaker.is_self) {
      lease->cached_before = endpoint->onPeerSent(*notice.prompt);
    }
  }
  if (speaker.is_self && notice.isClaim()) {
    endpoint->endClaim(notice.id, rival);
    dispatcher_.settle(*endpoint);
  }
}

void Peers::onEnded(const Speaker& speaker, WarmerId id, Ending ending) {
  const std::optional<Lease> lease = context_.leases.take(speaker.id, id);
  Endpoint* endpoint = lease && !lease->is_own ? fleet_.find(lease->endpoint) : nullptr;
  if (endpoint == nullptr || endpoint->salt() != lease->began.endpoint) {
    return;
  }
  endpoint->onPeerEnded(*lease, ending, speaker.is_history);
  if (endpoint->gate().has(lease->warmer)) {
    endpoint->gate().onPeerEnded(lease->warmer, ending);
    dispatcher_.settle(*endpoint);
  }
}

} // namespace warmgate::router
