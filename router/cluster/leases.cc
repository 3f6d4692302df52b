#include "router/cluster/leases.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using Role = PeerEvent::Role;

constexpr size_t kMaxLeases = 262'144;
constexpr size_t kMaxBlocks = 256 * kMiB / sizeof(BlockHash);
constexpr size_t kMaxNeighbours = 64;

// A warmer does not yield to a call whose prefill it could not wait for.
bool yieldsTo(Role claim, const Lease& lease) {
  return lease.began.role == Role::Warmer || claim != Role::Warmer;
}

} // namespace

bool Lease::InOrder::operator()(const Fingerprint* left, const Fingerprint* right) const {
  const size_t common = left->commonBlocks(*right);
  if (common == std::min(left->blocks().size(), right->blocks().size())) {
    return left->blocks().size() < right->blocks().size();
  }
  return left->blocks()[common].hash < right->blocks()[common].hash;
}

Lease* Leases::add(uint64_t speaker, Lease lease) {
  const size_t marks = lease.began.prompt->blocks().size();
  const std::pair key(speaker, lease.began.id);
  if (leases_.size() == kMaxLeases || blocks_ + marks > kMaxBlocks || leases_.contains(key)) {
    return nullptr;
  }
  blocks_ += marks;
  return &leases_.emplace(key, std::move(lease)).first->second;
}

std::optional<Lease> Leases::take(uint64_t speaker, WarmerId id) {
  auto entry = leases_.extract({speaker, id});
  if (!entry) {
    return std::nullopt;
  }
  Lease& lease = entry.mapped();
  if (const auto seat = std::exchange(lease.seat, std::nullopt)) {
    seats_.erase(*seat);
  }
  blocks_ -= lease.began.prompt->blocks().size();
  return std::move(lease);
}

std::vector<WarmerId> Leases::heldBy(uint64_t speaker) const {
  std::vector<WarmerId> ids;
  for (auto next = leases_.lower_bound({speaker, 0});
       next != leases_.end() && next->first.first == speaker; ++next) {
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
  const auto place = seats_.lower_bound(&prompt);
  consider(place, seats_.end());
  consider(std::make_reverse_iterator(place), seats_.rend());
  return best;
}

Leases::Match Leases::ofPeer(const Call& call, EndpointId endpoint, Role role) const {
  return nearest(*call.fingerprint, call.request->shareable, [&](const Lease& lease) {
    return !lease.is_own && lease.endpoint == endpoint && lease.began.role == role;
  });
}

size_t Leases::covered(const Call& call, EndpointId endpoint, Role role) const {
  return nearest(*call.fingerprint, call.length(),
                 [&](const Lease& lease) {
                   return lease.endpoint == endpoint && yieldsTo(role, lease);
                 })
      .common;
}

LeaseConflict Leases::rivalOf(const PeerEvent& claim, EndpointId endpoint) const {
  const auto shared = [&](auto counts) { return nearest(*claim.prompt, SIZE_MAX, counts).common; };
  if (shared([&](const Lease& lease) {
        return lease.endpoint == endpoint && yieldsTo(claim.role, lease);
      }) >= claim.yields_here) {
    return LeaseConflict::Here;
  }
  return shared([&](const Lease& lease) { return lease.endpoint != endpoint; }) >=
                 claim.yields_elsewhere
             ? LeaseConflict::Elsewhere
             : LeaseConflict::None;
}

} // namespace warmgate::router
