#pragma once

#include <span>

#include "router/endpoint/membership.h"

namespace warmgate::router {

// Pairs an endpoint whose role is prefill with one of the route's that can decode. A call leaves
// only when both have a permit, so no prompt is computed that has nowhere to go.
class Decoders {
public:
  struct Need {
    const Endpoint& prefill;
    const config::Route& route;
    const Request& request;
    std::span<const EndpointId> failed_at;
  };

  Decoders(const Fleet& fleet, Context& context) : fleet_(fleet), context_(context) {
    context.decoders = this;
  }

  bool hasOnly(const config::Route& route, config::Role role) const;
  // Whether any takes calls, now or when it has a permit.
  bool exist(const Need& need) const;
  bool haveRoom(const Need& need) const;
  // The one with the fewest calls among those with a permit, or else among all. Null unless they
  // `exist`.
  Endpoint* choose(const Need& need, uint64_t turn) const;
  // Lets the prefill endpoints use the permits that decoders have, the longest waiting first.
  void offerRoom() const;

private:
  bool suits(const Endpoint& decoder, const Need& need) const;
  // It gives whether a decoder may be sent the call now.
  auto readiness(const Need& need) const;

  const Fleet& fleet_;
  Context& context_;
};

} // namespace warmgate::router
