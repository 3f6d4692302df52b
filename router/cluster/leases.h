#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "router/call/call.h"
#include "router/cluster/peer_event.h"

namespace warmgate::router {

// Work that some gateway has begun and not ended.
struct Lease {
  struct InOrder {
    bool operator()(const Fingerprint* left, const Fingerprint* right) const;
  };
  using Seats = std::multimap<const Fingerprint*, Lease*, InOrder>;

  PeerEvent began;
  std::string run;
  bool is_own = false;
  EndpointId endpoint = 0;
  MonoTime heard_at;
  std::optional<size_t> cached_before;      // Set once it is in the model of its endpoint's cache.
  WarmerId warmer = 0;                      // Of the calls that wait for it here.
  MonoTime patience_ends = MonoTime::max(); // For them, if it is unseen.
  std::optional<Seats::iterator> seat;      // Taken if calls can find it by their prompts.
};

// Which earlier lease a claim has lost to.
enum class LeaseConflict : uint8_t { None, Here, Elsewhere };

// All the cluster's leases. It has no text, so it finds sharing in whole blocks.
class Leases {
public:
  struct Match {
    Lease* lease = nullptr;
    size_t common = 0;
  };

  // Null if there is no room.
  Lease* add(uint64_t speaker, Lease lease);
  void seat(Lease& lease) { lease.seat = seats_.emplace(lease.began.prompt.get(), &lease); }
  std::optional<Lease> take(uint64_t speaker, WarmerId id);
  std::vector<WarmerId> heldBy(uint64_t speaker) const;

  // Another gateway's lease in this role that shares most with a call.
  Match ofPeer(const Call& call, EndpointId endpoint, PeerEvent::Role role) const;
  // The most of a call's prompt that a lease has which a claim in this role would yield to.
  size_t covered(const Call& call, EndpointId endpoint, PeerEvent::Role role) const;
  LeaseConflict rivalOf(const PeerEvent& claim, EndpointId endpoint) const;

private:
  template <typename Counts>
  Match nearest(const Fingerprint& prompt, size_t length, Counts counts) const;

  std::map<std::pair<uint64_t, WarmerId>, Lease> leases_;
  Lease::Seats seats_;
  size_t blocks_ = 0;
};

} // namespace warmgate::router
