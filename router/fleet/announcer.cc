#include "router/fleet/announcer.h"

namespace warmgate::router {

std::vector<PeerEvent> Announcer::takeEvents() {
  std::vector<PeerEvent> events = outbox_.takePeerEvents();
  for (const EndpointId id : outbox_.takeChangedLoads()) {
    if (Endpoint* endpoint = endpoints_.find(id)) {
      const uint64_t salt = endpoint->status.salt();
      endpoint->told = endpoint->ownLoad();
      PeerEvent& event = events.emplace_back(PeerEvent{
          .kind = PeerEvent::Kind::Load, .endpoint = salt, .load = membership_.loadWithSalt(salt)});
      if (choosesRoleOf(*endpoint)) {
        event.load.role = endpoint->status.role();
      }
    }
  }
  return events;
}

void Announcer::repeatLoads() {
  for (const Endpoint* endpoint : endpoints_.all()) {
    if (endpoint->ownLoad() != GatewayLoad() || choosesRoleOf(*endpoint)) {
      outbox_.noteLoadOf(endpoint->id);
    }
  }
}

// The table still has those whose ends are on their way, so this goes by the calls and warmers.
void Announcer::repeatLeases(PeerId self) {
  const auto repeat = [&](WarmerId id) {
    if (const Lease* lease = leases_.findListed(self, id)) {
      PeerEvent event = lease->began;
      event.yields_here = event.yields_elsewhere = 0;
      event.is_repeated = true;
      outbox_.publish(std::move(event));
    }
  };
  for (const auto& [id, call] : calls_) {
    repeat(call.attempt.lease.id);
  }
  for (Endpoint* endpoint : endpoints_.all()) {
    for (const WarmerId id : endpoint->gate.warmers.ids()) {
      if (endpoint->gate.warmers.at(id).is_published) {
        repeat(id);
      }
    }
  }
}

} // namespace warmgate::router
