#pragma once

#include <algorithm>
#include <map>

#include "router/events.h"

namespace warmgate::router {

// The endpoints that serve one route of one config. Discovery changes them in place, so a call that
// waits or retries sees the change.
class Pool {
public:
  struct Fallback {
    EndpointId endpoint = 0;
    std::optional<Duration> after;
    std::string_view model;
  };

  // What placement remembers of these members. It is forgotten when they change.
  struct Memory {
    size_t samples = 0;
    uint64_t turns = 0;
    std::map<EndpointId, uint64_t> last_turns;
    // Whether any member listed `model`, as of that version of the endpoints' lists.
    std::string model;
    uint64_t listings = 0;
    bool is_listed = false;
    MonoTime failed_everywhere_at = MonoTime::min(); // When a call last did.
  };

  explicit Pool(const config::Route& route) : route_(route) {}

  void setMembers(const Members& members);

  const config::Route& route() const { return route_; }
  // The route's own, without its fallbacks.
  const std::vector<EndpointId>& members() const { return members_; }
  const std::vector<Fallback>& fallbacks() const { return fallbacks_; }
  // The members, then the fallbacks.
  const std::vector<EndpointId>& all() const { return all_; }
  // A consistent-hashing ring: the members by salt, which is the same order at every gateway.
  const std::vector<std::pair<uint64_t, EndpointId>>& ring() const { return ring_; }
  bool isMember(EndpointId id) const { return std::ranges::binary_search(sorted_, id); }
  // Null if the endpoint is not a fallback.
  const Fallback* fallback(EndpointId id) const;
  bool hasAlternatives() const { return all_.size() > 1 || discovers_; }
  // The name to send to this endpoint. Empty keeps the client's.
  std::string_view modelAt(EndpointId id) const;
  Memory& memory() { return memory_; }

  MonoTime called_at = MonoTime::min();
  std::set<config::Role> discovered_roles; // So far, so that one can be scaled up from none.

private:
  const config::Route& route_;
  std::vector<EndpointId> members_;
  std::vector<EndpointId> sorted_;
  std::vector<EndpointId> all_;
  std::vector<Fallback> fallbacks_;
  std::vector<std::pair<uint64_t, EndpointId>> ring_;
  bool discovers_ = false;
  Memory memory_;
};

// The same at every gateway that gives an endpoint this name.
inline uint64_t saltOf(std::string_view endpoint_name) {
  return openHash(endpoint_name);
}

} // namespace warmgate::router
