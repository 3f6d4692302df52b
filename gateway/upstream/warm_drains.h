#pragma once

#include <list>
#include <map>
#include <set>

#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// Offers the router the conversations of each endpoint that is going, to be warmed elsewhere. It
// lives on the control loop.
class WarmDrains {
public:
  WarmDrains(net::EventLoop& loop, Services& services);

  void begin(router::EndpointId endpoint);
  // Drops the turns that this config has no more use for.
  void configure(const config::Config& config);

private:
  struct Move {
    std::string route;
    std::shared_ptr<const router::Request> turn;
  };

  struct Drain {
    MonoTime began;
    std::set<uint64_t> taken;
    std::list<Move> moves;
  };

  void tick();
  // False once it has ended.
  bool advance(router::EndpointId endpoint, Drain& drain);
  void sweep();

  Services& services_;
  std::map<router::EndpointId, Drain> drains_;
  net::Event ticker_;
  net::Event sweeper_;
};

} // namespace warmgate::gateway
