#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "router/call/call.h"
#include "router/peer_event.h"

namespace warmgate::router {

// A prefill that some gateway of the cluster has begun and not yet ended.
struct Lease {
  struct InOrder {
    bool operator()(const Fingerprint* left, const Fingerprint* right) const;
  };
  using ByPrompt = std::multimap<const Fingerprint*, Lease*, InOrder>;

  PeerEvent began;
  std::string run;
  bool is_own = false;
  EndpointId endpoint = 0;
  MonoTime heard_at;
  std::optional<size_t> cached_before; // Set once it is in the estimate of its endpoint's cache.
  LoadShare share;
  WarmerId warmer = 0;                        // The local warmer that stands for it.
  MonoTime timeout_at = MonoTime::max();      // When its waiters give up, if its role is unseen.
  std::optional<ByPrompt::iterator> position; // Set if it is listed.
};

// Which earlier lease a request has lost to.
enum class LeaseConflict : uint8_t { None, Here, Elsewhere };

// All the cluster's leases. It has no text, so it finds sharing in whole blocks.
class Leases {
public:
  struct Match {
    Lease* lease = nullptr;
    size_t common = 0;
  };

  // Null if the table is full or has this lease already.
  Lease* add(PeerId peer, Lease lease);
  // Lets calls find it by their prompts.
  void list(Lease& lease) { lease.position = by_prompt_.emplace(lease.began.prompt.get(), &lease); }
  std::optional<Lease> take(PeerId peer, WarmerId id);
  // Drops one that is known only from history. False if it is known to be live.
  bool dropUnlisted(PeerId peer, WarmerId id);
  // Null unless calls can find it.
  const Lease* findListed(PeerId peer, WarmerId id) const;
  std::vector<WarmerId> heldBy(PeerId peer) const;

  // Another gateway's lease in this role that shares most with a call.
  Match ofPeer(const Call& call, EndpointId endpoint, PeerEvent::Role role) const;
  // The longest prefix of the call that is covered by a lease to which this role would yield.
  size_t covered(const Call& call, EndpointId endpoint, PeerEvent::Role role) const;
  LeaseConflict conflictOf(const PeerEvent& request, EndpointId endpoint) const;

private:
  template <typename Counts>
  Match nearest(const Fingerprint& prompt, size_t length, Counts counts) const;

  std::map<std::pair<uint64_t, WarmerId>, Lease> leases_;
  Lease::ByPrompt by_prompt_;
  size_t blocks_ = 0;
};

} // namespace warmgate::router
