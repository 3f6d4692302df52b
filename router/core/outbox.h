#pragma once

#include <set>
#include <utility>

#include "router/effects.h"
#include "router/peer_event.h"

namespace warmgate::router {

// What the router has yet to hand to the gateway: effects, and events for the cluster.
class Outbox {
public:
  void add(Effect effect) { effects_.push_back(std::move(effect)); }
  // The asking call gets its decision as the event's return value, so it needs no wake-up.
  void setAsking(std::optional<CallId> call) { asking_ = call; }
  void wake(WorkerId worker, CallId call) {
    if (call != asking_) {
      add(effect::WakeCall{worker, call});
    }
  }
  std::vector<Effect> takeEffects() { return std::exchange(effects_, {}); }

  // Warmers and leases share their ids, since a lease may become a warmer.
  WarmerId newWarmerId() { return ++last_warmer_; }
  Sharing sharing() const { return sharing_; }
  void setSharing(Sharing sharing) { sharing_ = sharing; }
  // False if the event is dropped. An end is never dropped for size: each follows an accepted
  // start.
  bool publish(PeerEvent event) {
    if (sharing_ == Sharing::Off ||
        (events_.size() >= kMaxUntaken && event.kind == PeerEvent::Kind::Began)) {
      return false;
    }
    askForTaking();
    events_.push_back(std::move(event));
    return true;
  }
  void publishEnd(WarmerId id, journal::Ending ending, bool goes_on = false) {
    publish({PeerEvent::Kind::Ended, id, ending, goes_on});
  }
  std::vector<PeerEvent> takePeerEvents() { return std::exchange(events_, {}); }
  // Its load is stated as the events are taken, so that many changes cost one event.
  void noteLoadOf(EndpointId endpoint) {
    if (sharing_ != Sharing::Off) {
      askForTaking();
      changed_.insert(endpoint);
    }
  }
  std::set<EndpointId> takeChangedLoads() { return std::exchange(changed_, {}); }

private:
  void askForTaking() {
    if (events_.empty() && changed_.empty()) {
      add(effect::TakePeerEvents{});
    }
  }

  static constexpr size_t kMaxUntaken = 65'536;

  std::vector<Effect> effects_;
  std::optional<CallId> asking_;
  WarmerId last_warmer_ = 0;
  Sharing sharing_ = Sharing::Off;
  std::vector<PeerEvent> events_;
  std::set<EndpointId> changed_;
};

} // namespace warmgate::router
