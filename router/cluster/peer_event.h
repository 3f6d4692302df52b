#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "router/prefix/prompt.h"
#include "router/effects.h"

// What the gateways of a cluster tell each other. All hear the same notices in the same order,
// their own among them, so each can tell by itself whose claim came first.
namespace warmgate::router {

enum class Sharing : uint8_t {
  Off,
  Notices, // They may be slow to arrive, so no call waits for one.
  Leases,
};

// A call or a pre-warm is going to an endpoint, or has got as far as it will in its prefill.
struct PeerEvent {
  enum class Kind : uint8_t { Began, Ended };
  enum class Role : uint8_t {
    Warm,   // It computes nothing that is worth a wait.
    Unseen, // It does, but nobody will see when its prefill ends.
    Warmer, // A streamed cold call, or a pre-warm.
  };

  Kind kind = Kind::Began;
  WarmerId id = 0;
  journal::Ending ending = journal::Ending::Answered;

  // The rest is for Began.
  CallId call = 0;
  uint64_t endpoint = 0; // Its salt.
  Role role = Role::Warm;
  std::shared_ptr<const Fingerprint> prompt;
  std::vector<size_t> breakpoints;
  // A claim has not left yet. It is void if an earlier lease shares this much with it, at its own
  // endpoint or at another.
  size_t yields_here = 0;
  size_t yields_elsewhere = 0;

  bool isClaim() const { return yields_here > 0; }
};

// Where some notices come from.
struct Speaker {
  uint64_t id = 0; // A gateway takes a new one whenever notices of its own may have been lost.
  std::string run;
  bool is_self = false;
  bool is_history = false; // They say where prefixes went, and no longer what is warm.
};

} // namespace warmgate::router
