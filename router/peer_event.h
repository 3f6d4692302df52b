#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/config.h"
#include "journal/codes.h"
#include "router/ids.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

// What the gateways of a cluster tell each other. All hear the same events in the same order, their
// own among them, so each can tell by itself whose request for a lease came first.

enum class Sharing : uint8_t {
  Off,
  Events, // They may be slow to arrive, so no call waits for one.
  Leases,
};

constexpr Duration kLoadsRepeatEvery = std::chrono::seconds(2);

// What one gateway has at one endpoint. Each statement replaces the last.
struct GatewayLoad {
  size_t running = 0; // Pre-warms too.
  size_t queued = 0;
  size_t decoding = 0;
  bool is_drained = false;
  bool is_switching = false;        // It is changing the engine's role.
  std::optional<config::Role> role; // If this gateway chooses that.

  bool operator==(const GatewayLoad&) const = default;
};

// A call or a pre-warm has been sent to an endpoint, its prefill has ended, it has finished, or a
// load has changed.
struct PeerEvent {
  enum class Kind : uint8_t { Began, Ended, Finished, Load };
  enum class Role : uint8_t {
    Warm,   // It computes nothing that is worth a wait.
    Unseen, // An unstreamed cold call, whose end of prefill cannot be observed.
    Warmer, // A streamed cold call, or a pre-warm.
  };

  Kind kind = Kind::Began;
  WarmerId id = 0;
  journal::Ending ending = journal::Ending::Answered;

  bool goes_on = false;    // After Ended: it decodes, and Finished will follow.
  size_t output_bytes = 0; // With Finished.

  // The rest is for Began. A Load has `endpoint` and `load`.
  CallId call = 0;
  uint64_t endpoint = 0; // The hash of its name: see `saltOf`.
  Role role = Role::Warm;
  std::shared_ptr<const Fingerprint> prompt;
  std::vector<size_t> breakpoints;
  // A request for a lease has not been sent yet. It loses if an earlier lease shares this much with
  // it, at its own endpoint or at another.
  size_t yields_here = 0;
  size_t yields_elsewhere = 0;
  GatewayLoad load;
  bool shows_prefill = false; // Its end is that of its prefill, and not of its answer.
  bool is_repeated = false;   // For a gateway that has joined since.

  bool isLeaseRequest() const { return yields_here > 0; }
};

// A gateway takes a new id whenever events of its own may have been lost.
using PeerId = uint64_t;

// Where some events come from.
struct Peer {
  PeerId id = 0;
  std::string run;
  bool is_self = false;
  bool is_history = false; // Old events show where prefixes went, but not what is warm.
};

} // namespace warmgate::router
