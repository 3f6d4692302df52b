#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <vector>

#include "router/call/call.h"
#include "router/cluster/leases.h"
#include "router/warmup/stored_prefixes.h"
#include "router/stats.h"
#include "router/prefix/prefix_index.h"

namespace warmgate::router {

class Decoders;

struct Deadline {
  enum class Of : uint8_t {
    Warmer,
    Endpoint,
    Call,
    Queues
  }; // At a tie, an answer beats a time-out.

  MonoTime at;
  Of of = Of::Call;
  uint64_t id = 0;
  EndpointId endpoint = 0;

  auto operator<=>(const Deadline&) const = default;
};

// What the parts of the router share.
struct Context {
  MonoTime now;
  PrefixIndex index;
  KeptPrefixes kept;
  Counters counters;
  std::set<Deadline> deadlines;
  std::vector<Effect> effects;
  std::vector<EndpointId> displacing; // Those whose waiting calls must be placed again.
  std::set<EndpointId> crowded;       // Those with a queue.
  size_t renewal_room = 0;            // Bytes of request bodies that may be kept for renewals.
  size_t renewal_bytes = 0;
  WarmerId last_warmer = 0;
  uint64_t listings = 0; // Counts the changes in what endpoints say that they serve.
  bool draining = false;
  Sharing sharing = Sharing::Off;
  Leases leases;
  const Decoders* decoders = nullptr;
  std::vector<PeerEvent> notices;  // That the gateway has yet to take.
  const Call* asking = nullptr; // It gets its decision as the event's result, and needs no waking.

  void wake(const Call& call) {
    if (&call != asking) {
      effects.push_back({Effect::Kind::WakeCall, call.worker, call.id});
    }
  }

  // False if it will not go. An end always has room, since only what began has one.
  bool announce(PeerEvent notice) {
    constexpr size_t kMaxUntaken = 65'536;
    if (sharing == Sharing::Off ||
        (notices.size() >= kMaxUntaken && notice.kind == PeerEvent::Kind::Began)) {
      return false;
    }
    if (notices.empty()) {
      effects.push_back({Effect::Kind::Announce});
    }
    notices.push_back(std::move(notice));
    return true;
  }

  void refuse(Call& call, journal::Code code) {
    call.stage = Call::Stage::Refused;
    call.decision.action = Decision::Action::Refuse;
    call.decision.refusal = code;
    wake(call);
  }
};

} // namespace warmgate::router
