#pragma once

#include <deque>

#include "router/router.h"

namespace warmgate::router {

// A cluster in which another gateway does all that ours does, so that every lease is contested.
class EchoPeer {
public:
  explicit EchoPeer(Router& router) : router_(router) {}

  void publish(bool peer_is_first) {
    const std::vector<PeerEvent> events = router_.takePeerEvents();
    log_.push_back({peer_is_first ? peer_ : kSelf, events});
    log_.push_back({peer_is_first ? kSelf : peer_, events});
  }

  bool hasUnread() const { return !log_.empty(); }

  void readOne() {
    const Entry entry = std::move(log_.front());
    log_.pop_front();
    if (entry.peer == kSelf || entry.peer == peer_) {
      router_.hear({entry.peer, "run", entry.peer == kSelf}, entry.events);
    }
  }

  // It falls silent, and another takes its place.
  void replace() { router_.forgetPeer(peer_++); }

private:
  struct Entry {
    PeerId peer = 0;
    std::vector<PeerEvent> events;
  };

  static constexpr PeerId kSelf = 1;

  Router& router_;
  PeerId peer_ = kSelf + 1;
  std::deque<Entry> log_;
};

} // namespace warmgate::router
