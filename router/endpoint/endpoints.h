#pragma once

#include <set>

#include "router/endpoint/endpoint.h"

namespace warmgate::router {

// All endpoints by id, and those of them that need the scheduler's attention.
class Endpoints {
public:
  explicit Endpoints(const Endpoint::Shared& shared) : shared_(shared) {}

  Endpoint& operator[](EndpointId id) const { return *by_id_[id]; }
  Endpoint* find(EndpointId id) const { return id < by_id_.size() ? by_id_[id].get() : nullptr; }
  Endpoint& findOrAdd(EndpointId id) {
    by_id_.resize(std::max(by_id_.size(), id + 1));
    if (!by_id_[id]) {
      by_id_[id] = std::make_unique<Endpoint>(id, shared_);
    }
    return *by_id_[id];
  }
  void erase(EndpointId id) { by_id_[id].reset(); }
  std::vector<Endpoint*> all() const {
    std::vector<Endpoint*> all;
    for (const std::unique_ptr<Endpoint>& endpoint : by_id_) {
      if (endpoint) {
        all.push_back(endpoint.get());
      }
    }
    return all;
  }

  std::set<EndpointId> crowded;       // Those with a queue.
  std::vector<EndpointId> displacing; // Those whose waiting calls must be placed again.
  uint64_t listings = 0;              // A version number for their model lists.
  bool have_had_roles = false;

private:
  const Endpoint::Shared shared_;
  std::vector<std::unique_ptr<Endpoint>> by_id_;
};

} // namespace warmgate::router
