#pragma once

#include <climits>
#include <map>

#include "router/call/call.h"

namespace warmgate::router {

namespace kind {

// A call whose first output, or whose end, the others wait for.
struct Lead {
  Call* call = nullptr;   // Null once it has answered.
  bool until_end = false; // Its waiters need its slot, and not just its prefill.
};

struct Prewarm {
  enum class Stage : uint8_t {
    NeedsPermit,
    Ordered, // The gateway has been told to start it.
    Running,
  };

  std::shared_ptr<Pool> pool;
  journal::PrewarmCause cause = journal::PrewarmCause::Burst;
  std::optional<size_t> mark;
  Stage stage = Stage::NeedsPermit;
  size_t quorum = 1;       // It is sent once it has so many waiters.
  bool saw_sharer = false; // If not, the prefix was only declared.
  bool is_background = false;
  bool outlives_waiters = false;
  std::optional<size_t> slot;
  bool pins_slot = false;
};

struct Copy {
  SlotCopy order;
};

// Another gateway's warmer, with its id there.
struct Peer {
  std::string run;
  WarmerId id = 0;
};

// A pending request for a lease. Its waiters wait for the cluster to say which gateway warms.
struct LeaseRequest {
  bool is_for_prewarm = false;
};

} // namespace kind

// What held calls wait for.
struct Warmer {
  using Kind = std::variant<kind::Lead, kind::Prewarm, kind::Copy, kind::Peer, kind::LeaseRequest>;

  WarmerId id = 0;
  Kind kind;
  CallId sender = 0; // The call that caused it, or the lead itself.
  WorkerId worker = 0;
  MonoTime started_at;
  uint64_t strategy_epoch = 0;
  std::shared_ptr<const Request> request; // Null if no call can join it by its prompt.
  size_t length = 0;
  PromptSet<Warmer>::Position position;
  std::map<CallId, Call*> waiters;
  Timer timer;
  bool is_settling = false;  // It has answered, and the cache is not yet readable.
  bool is_published = false; // Other gateways may wait for it, and must hear of its end.

  // Null if it is of another kind.
  template <typename Wanted>
  Wanted* as() {
    return std::get_if<Wanted>(&kind);
  }
  template <typename Wanted>
  const Wanted* as() const {
    return std::get_if<Wanted>(&kind);
  }
  bool isLeaseRequest() const { return as<kind::LeaseRequest>() != nullptr; }
  // Null unless it is a lead that has not answered.
  Call* lead() const { return as<kind::Lead>() != nullptr ? as<kind::Lead>()->call : nullptr; }
  std::optional<size_t> mark() const {
    return as<kind::Prewarm>() != nullptr ? as<kind::Prewarm>()->mark : std::nullopt;
  }
  journal::WarmerKind journalKind() const {
    using enum journal::WarmerKind;
    return std::array{Lead, Prewarm, Copy, Peer, Peer}[kind.index()];
  }

  // The highest priority among its waiters.
  int priority() const {
    int highest = INT_MIN;
    for (const auto& [waiter_id, waiter] : waiters) {
      highest = std::max(highest, waiter->qos.priority);
    }
    return highest;
  }

  // These need `request`.
  const Prompt& prompt() const { return request->read(); }
  Prefix prefix() const { return {&prompt(), length}; }
};

// A pre-warm that no call waits for.
struct BackgroundPrewarm {
  journal::PrewarmCause cause = journal::PrewarmCause::Rewarm;
  std::shared_ptr<Pool> pool;
  std::shared_ptr<const Request> request;
  size_t length = 0;
  std::optional<size_t> mark;
  CallId sender = 0;
  WorkerId worker = 0;

  Prefix prefix() const { return {&request->read(), length}; }
};

} // namespace warmgate::router
