#pragma once

#include "router/endpoint/endpoints.h"

namespace warmgate::router {

// Counts each call's shared prefix in two heavy-hitter trackers. One spans all routes, holds only
// hashes, and is for operators. The other is per route, and picks the prefixes to store.
class HotPrefixes {
public:
  HotPrefixes(const Clock& clock, Outbox& outbox, const PrefixIndex& index,
              const Endpoints& endpoints, StoredPrefixes& stored)
      : clock_(clock), outbox_(outbox), index_(index), endpoints_(endpoints), stored_(stored) {}

  // Returns the length of a prefix that has become hot enough to store, or 0.
  size_t count(const Call& call);
  // The hottest first.
  std::vector<PrefixLoad> stats() const;

private:
  struct Details {
    std::shared_ptr<const Fingerprint> prompt;
    int64_t tokens = 0;
    std::string route;
    std::string upstream_model;
  };

  const Clock& clock_;
  Outbox& outbox_;
  const PrefixIndex& index_;
  const Endpoints& endpoints_;
  StoredPrefixes& stored_;
  HeatSketch sketch_;
  HeavyHitters<Details> hot_;
  bool has_advised_of_credentials_ = false;
};

} // namespace warmgate::router
