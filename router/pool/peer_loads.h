#pragma once

#include <map>

#include "router/peer_event.h"

namespace warmgate::router {

// What the other gateways have at one endpoint.
class PeerLoads {
public:
  // An empty load forgets the peer.
  void set(PeerId peer, const GatewayLoad& load, MonoTime now);
  std::vector<PeerId> silentSince(MonoTime moment) const;

  const GatewayLoad& sum() const { return sum_; }
  size_t calls() const { return sum_.running + sum_.queued; }
  size_t drained() const { return drained_; }
  // How many of the endpoint's permits this gateway may hold. A peer with a queue is left its
  // max-min fair share, or a busy gateway would take each permit that it frees.
  size_t leaveOf(size_t permits) const;

private:
  struct Heard {
    GatewayLoad load;
    MonoTime at;
  };

  std::map<PeerId, Heard> loads_;
  GatewayLoad sum_;
  size_t drained_ = 0;
};

} // namespace warmgate::router
