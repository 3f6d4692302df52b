#include "router/pool/peer_loads.h"

#include <algorithm>

namespace warmgate::router {

void PeerLoads::set(PeerId peer, const GatewayLoad& load, MonoTime now) {
  if (load == GatewayLoad()) {
    loads_.erase(peer);
  } else {
    loads_[peer] = {load, now};
  }
  sum_ = {};
  drained_ = 0;
  for (const auto& [id, heard] : loads_) {
    const GatewayLoad& each = heard.load;
    sum_.running += each.running;
    sum_.queued += each.queued;
    sum_.decoding += each.decoding;
    sum_.is_switching |= each.is_switching;
    drained_ += each.is_drained ? 1 : 0;
  }
}

std::vector<PeerId> PeerLoads::silentSince(MonoTime moment) const {
  std::vector<PeerId> silent;
  for (const auto& [peer, heard] : loads_) {
    if (heard.at < moment) {
      silent.push_back(peer);
    }
  }
  return silent;
}

size_t PeerLoads::leaveOf(size_t permits) const {
  if (sum_.queued == 0) {
    return permits - std::min(permits, sum_.running);
  }
  const size_t fair = permits / (loads_.size() + 1);
  size_t taken = 0;
  for (const auto& [id, heard] : loads_) {
    const GatewayLoad& each = heard.load;
    taken += std::max(each.running, std::min(each.running + each.queued, fair));
  }
  // With more gateways than permits, some would never have one.
  return std::max<size_t>(permits - std::min(permits, taken), fair == 0 ? 1 : 0);
}

} // namespace warmgate::router
