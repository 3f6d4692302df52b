#pragma once

#include <span>
#include <vector>

#include "router/placement/cost_model.h"

namespace warmgate::router {

// Ski rental: a prefix gets another replica once the delay that its calls have suffered from
// crowding exceeds the cost of one more prefill. No single call gains enough to pay for that.
class ReplicationPolicy {
public:
  struct Growth {
    Endpoint* endpoint = nullptr;
    size_t length = 0;
  };

  ReplicationPolicy();

  // Called for each call that had a choice. `estimates` include `chosen`, and cover all or a sample
  // of its `choices` endpoints.
  std::optional<Growth> onPlaced(const Call& call, const CostModel& costs,
                                 std::span<const Estimate> estimates, const Estimate& chosen,
                                 size_t choices);

private:
  // A sum that decays with the calls that are placed, and not with time, so that it suits engines
  // of any speed.
  struct Sum {
    double value = 0;
    double added_at = 0;

    double at(double clock) const;
    void add(double more, double clock) { *this = {std::max(at(clock) + more, 0.0), clock}; }
  };

  struct Loss {
    Hash prefix;
    Sum micros;
  };

  // An endpoint that lacks the prefix. Both figures are in microseconds.
  struct Candidate {
    Endpoint* endpoint = nullptr;
    double gain = 0; // For this call, had the prefix been there.
    double price = 0;
  };

  std::optional<Candidate> bestCandidate(const CostModel& costs,
                                         std::span<const Estimate> estimates,
                                         const Estimate& chosen);
  Sum& inflowOf(const Endpoint& endpoint);

  std::vector<Loss> losses_; // By hash. Collisions decrement, as in Misra-Gries.
  std::vector<Sum> inflows_; // Prompt bytes, by endpoint.
  double clock_ = 0;         // Calls placed so far, per endpoint.
};

} // namespace warmgate::router
