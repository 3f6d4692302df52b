#pragma once

#include <map>
#include <string>
#include <vector>

#include "router/context.h"
#include "router/fleet.h"

namespace warmgate::router {

// Of the text by which equal endpoints draw lots for a call: the first that is new to the fleet. So
// a common opening does not decide, and a burst draws the same lot at every gateway.
uint64_t lotOf(const Call& call, const PrefixIndex::Path& path);

// A few of a large route's endpoints that are likely to include the best for a call, so that
// placing it costs the same however many there are.
class Shortlist {
public:
  static constexpr size_t kLargestRouteWithout = 32;

  Shortlist(const Fleet& fleet, const Context& context) : fleet_(fleet), context_(context) {}

  void configure() { routes_.clear(); }
  // It is valid until the next.
  std::span<const EndpointId> of(const Call& call);
  // Whether it is one of the route's own. For one that is, this seldom searches.
  bool belongs(EndpointId endpoint, const config::Route& route) const;

private:
  struct Memory {
    size_t turn = 0;
    std::vector<uint32_t> positions; // By endpoint; where it was last found in the route.
  };

  void addHolders(const config::Route& route, const PrefixIndex::Path& path, size_t turn);
  void add(EndpointId endpoint);

  const Fleet& fleet_;
  const Context& context_;
  mutable std::map<std::string, Memory> routes_;
  std::vector<EndpointId> chosen_;
};

} // namespace warmgate::router
