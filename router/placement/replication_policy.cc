#include "router/placement/replication_policy.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {
namespace {

constexpr size_t kLosses = 4096;
constexpr double kHalfLife = 64;
// A replica's price, in prefills of the prefix. It is higher on a busy engine, where the replica
// evicts prefixes that are still wanted.
constexpr double kIdlePrice = 2;
constexpr double kBusyPrice = 60;

} // namespace

double ReplicationPolicy::Sum::at(double clock) const {
  return value * std::exp2((added_at - clock) / kHalfLife);
}

ReplicationPolicy::ReplicationPolicy() : losses_(kLosses) {}

ReplicationPolicy::Sum& ReplicationPolicy::inflowOf(const Endpoint& endpoint) {
  inflows_.resize(std::max(inflows_.size(), endpoint.id + 1));
  return inflows_[endpoint.id];
}

std::optional<ReplicationPolicy::Growth>
ReplicationPolicy::onPlaced(const Call& call, const CostModel& costs,
                            std::span<const Estimate> estimates, const Estimate& chosen,
                            size_t choices) {
  clock_ += 1 / static_cast<double>(choices);
  inflowOf(*chosen.endpoint).add(static_cast<double>(call.size), clock_);
  if (chosen.cached < kBlockBytes) {
    return std::nullopt;
  }
  const std::optional<Candidate> best = bestCandidate(costs, estimates, chosen);
  if (!best) {
    return std::nullopt;
  }

  const Fingerprint& prompt = *call.fingerprint;
  const Hash prefix = prompt.lastBlockWithin(chosen.cached).hash;
  Loss& loss = losses_[prefix.low % kLosses];
  if (loss.prefix == prefix) {
    loss.micros.add(best->gain, clock_);
  } else if (loss.micros.at(clock_) > std::abs(best->gain)) {
    loss.micros.add(-std::abs(best->gain), clock_);
    return std::nullopt;
  } else {
    // A conversation's turns each have another prefix, so they never get past this.
    loss = {prefix, {std::max(best->gain, 0.0), clock_}};
    return std::nullopt;
  }
  if (loss.micros.value < best->price) {
    return std::nullopt;
  }
  loss = {};
  return Growth{best->endpoint, chosen.cached};
}

std::optional<ReplicationPolicy::Candidate>
ReplicationPolicy::bestCandidate(const CostModel& costs, std::span<const Estimate> estimates,
                                 const Estimate& chosen) {
  const auto work_of = [&](size_t cached) {
    return static_cast<double>(chosen.cached - std::min(cached, chosen.cached)) *
           costs.microsPerByte();
  };
  const Endpoint& home = *chosen.endpoint;
  // While a prefix is still being computed, its calls would wait for it at a new replica too.
  const double pending =
      work_of(costs.path().warmAfter(home.id, MonoTime::min(), home.cache.horizon()).length);
  const double inflow = inflowOf(home).value;
  std::optional<Candidate> best;
  for (const Estimate& other : estimates) {
    // A prefix on a self-hosted engine is not replicated to a paid provider.
    if (other.cached + kBlockBytes > chosen.cached ||
        (other.endpoint->status.isMetered() && !home.status.isMetered())) {
      continue;
    }
    // Filling one cache while another stands idle also counts as a loss, at any load.
    const double balance = std::min(inflowOf(*other.endpoint).at(clock_) / inflow, 1.0);
    const double gain = chosen.cost() - pending - costs.at(*other.endpoint, chosen.cached).cost() +
                        (1 - balance) * chosen.prefill;
    if (!best || gain > best->gain) {
      best = {other.endpoint, gain,
              work_of(other.cached) * std::lerp(kIdlePrice, kBusyPrice, balance)};
    }
  }
  return best;
}

} // namespace warmgate::router
