#pragma once

#include <map>

#include "router/endpoint/endpoints.h"

namespace warmgate::router {

// Warms the conversations of an endpoint that is going onto others. Each goes in slices, to an
// engine that has no other prompt to compute, so that a call there waits for one slice at most.
class TurnMover {
public:
  TurnMover(const Clock& clock, const PrefixIndex& index, const Endpoints& endpoints)
      : clock_(clock), index_(index), endpoints_(endpoints) {}

  // Takes the next step for the conversation whose last turn this is, and says where that was.
  std::pair<TurnMove, Endpoint*> advance(const Endpoint& from, const std::shared_ptr<Pool>& pool,
                                         const std::shared_ptr<const Request>& turn);
  void forget(const Endpoint& from) {
    std::erase_if(moves_, [&from](const auto& move) { return move.second.from == from.id; });
  }

private:
  struct Move {
    EndpointId from = 0;
    const Request* turn = nullptr; // Only to compare.
    WarmerId slice = 0;
    size_t warm_before = 0;
  };

  // Those that could take it now or later. If one has begun on it, that is the only one.
  std::vector<Endpoint*> targetsFor(const Endpoint& from, const Pool& pool, const Request& turn,
                                    const PrefixIndex::Path& path) const;
  size_t workingSetOf(const Endpoint& endpoint, const Endpoint& from) const;
  bool sendSlice(Endpoint& to, Move& move, const std::shared_ptr<Pool>& pool,
                 const std::shared_ptr<const Request>& turn, size_t warm);

  const Clock& clock_;
  const PrefixIndex& index_;
  const Endpoints& endpoints_;
  std::map<EndpointId, Move> moves_; // By where they go.
};

} // namespace warmgate::router
