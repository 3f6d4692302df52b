#include "router/cluster/leases.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using Role = PeerEvent::Role;

constexpr size_t kMaxLeases = 262'144;
constexpr size_t kMaxBlocks = 256 * kMiB / sizeof(BlockHash);
constexpr size_t kMaxNeighbours = 64;

// A warmer does not yield to a call whose prefill it could not wait for.
bool yieldsTo(Role request, const Lease& lease) {
  return lease.began.role == Role::Warmer || request != Role::Warmer;
}

} // namespace

bool Lease::InOrder::operator()(const Fingerprint* left, const Fingerprint* right) const {
  const size_t common = left->commonBlocks(*right);
  if (common == std::min(left->blocks().size(), right->blocks().size())) {
    return left->blocks().size() < right->blocks().size();
  }
  return left->blocks()[common].hash < right->blocks()[common].hash;
}

Lease* Leases::add(PeerId peer, Lease lease) {
  const size_t blocks = lease.began.prompt->blocks().size();
  const std::pair key(peer, lease.began.id);
  if (leases_.size() == kMaxLeases || blocks_ + blocks > kMaxBlocks || leases_.contains(key)) {
    return nullptr;
  }
  blocks_ += blocks;
  return &leases_.emplace(key, std::move(lease)).first->second;
}

std::optional<Lease> Leases::take(PeerId peer, WarmerId id) {
  auto entry = leases_.extract({peer, id});
  if (!entry) {
    return std::nullopt;
  }
  Lease& lease = entry.mapped();
  if (const auto position = std::exchange(lease.position, std::nullopt)) {
    by_prompt_.erase(*position);
  }
  blocks_ -= lease.began.prompt->blocks().size();
  return std::move(lease);
}

const Lease* Leases::findListed(PeerId peer, WarmerId id) const {
  const auto found = leases_.find({peer, id});
  return found != leases_.end() && found->second.position ? &found->second : nullptr;
}

bool Leases::dropUnlisted(PeerId peer, WarmerId id) {
  if (findListed(peer, id) != nullptr) {
    return false;
  }
  take(peer, id);
  return true;
}

std::vector<WarmerId> Leases::heldBy(PeerId peer) const {
  std::vector<WarmerId> ids;
  for (auto next = leases_.lower_bound({peer, 0});
       next != leases_.end() && next->first.first == peer; ++next) {
    ids.push_back(next->first.second);
  }
  return ids;
}

template <typename Counts>
Leases::Match Leases::nearest(const Fingerprint& prompt, size_t length, Counts counts) const {
  Match best;
  const auto consider = [&](auto from, auto to) {
    for (size_t seen = 0; from != to && seen < kMaxNeighbours; ++from, ++seen) {
      const size_t common = std::min(prompt.commonLength(*from->first), length);
      if (common < kBlockBytes || common <= best.common) {
        return;
      }
      if (counts(*from->second)) {
        best = {from->second, common};
      }
    }
  };
  const auto place = by_prompt_.lower_bound(&prompt);
  consider(place, by_prompt_.end());
  consider(std::make_reverse_iterator(place), by_prompt_.rend());
  return best;
}

Leases::Match Leases::ofPeer(const Call& call, EndpointId endpoint, Role role) const {
  return nearest(*call.fingerprint, call.request->shareable, [&](const Lease& lease) {
    return !lease.is_own && lease.endpoint == endpoint && lease.began.role == role;
  });
}

size_t Leases::covered(const Call& call, EndpointId endpoint, Role role) const {
  const auto counts = [&](const Lease& lease) {
    return lease.endpoint == endpoint && yieldsTo(role, lease);
  };
  return nearest(*call.fingerprint, call.length(), counts).common;
}

LeaseConflict Leases::conflictOf(const PeerEvent& request, EndpointId endpoint) const {
  const auto is_here = [&](const Lease& lease) {
    return lease.endpoint == endpoint && yieldsTo(request.role, lease);
  };
  if (nearest(*request.prompt, SIZE_MAX, is_here).common >= request.yields_here) {
    return LeaseConflict::Here;
  }
  const auto is_elsewhere = [&](const Lease& lease) { return lease.endpoint != endpoint; };
  const size_t shared = nearest(*request.prompt, SIZE_MAX, is_elsewhere).common;
  return shared >= request.yields_elsewhere ? LeaseConflict::Elsewhere : LeaseConflict::None;
}

} // namespace warmgate::router
