#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "router/context.h"
#include "router/endpoint/membership.h"

namespace warmgate::router {

// Of the text by which equal endpoints draw lots for a call: the first that is new to the fleet. So
// a common opening does not decide, and a burst draws the same lot at every gateway.
uint64_t lotOf(const Call& call, const PrefixIndex::Path& path);

// A few of a large route's endpoints that are likely to include the best for a call, so that
// placing it costs the same however many there are.
class CandidateSampler {
public:
  static constexpr size_t kLargestRouteWithout = 32;

  CandidateSampler(const Fleet& fleet, const Context& context) : fleet_(fleet), context_(context) {}

  void configure() { routes_.clear(); }
  // It is valid until the next. With `goes_by_lists`, an endpoint must not lack the call's model.
  std::span<const EndpointId> of(const Call& call, bool goes_by_lists);
  // Whether it is one of the route's own.
  bool belongs(EndpointId endpoint, const config::Route& route) const;

private:
  struct Memory {
    size_t turn = 0;
    // By salt, so that a lot finds the same neighbours whatever the order of the list.
    std::vector<std::pair<uint64_t, EndpointId>> ring;
  };

  Memory& memoryOf(const config::Route& route) const;
  void add(EndpointId endpoint);

  const Fleet& fleet_;
  const Context& context_;
  // `configure` comes before any route that could take the address of an old one.
  mutable std::map<const config::Route*, Memory> routes_;
  std::vector<EndpointId> chosen_;
};

} // namespace warmgate::router
