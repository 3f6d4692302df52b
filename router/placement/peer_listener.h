#pragma once

#include "router/placement/scheduler.h"

namespace warmgate::router {

// Applies the cluster's notices to this gateway's own books.
class Peers {
public:
  Peers(const Fleet& fleet, Scheduler& dispatcher, Context& context)
      : fleet_(fleet), dispatcher_(dispatcher), context_(context) {}

  void hear(const Speaker& speaker, const PeerEvent& notice);
  // It has fallen silent, so its leases expire.
  void forget(uint64_t speaker);

private:
  void onBegan(const Speaker& speaker, const PeerEvent& notice);
  void onEnded(const Speaker& speaker, WarmerId id, journal::Ending ending);

  const Fleet& fleet_;
  Scheduler& dispatcher_;
  Context& context_;
};

} // namespace warmgate::router
