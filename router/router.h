#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "config/config.h"
#include "router/load.h"
#include "router/orders.h"

namespace warmgate::router {

// Every decision about calls, as a state machine: an event and the time go in, and effects come
// out. It has no socket, thread, clock or randomness of its own, and takes one event at a time.
class Router {
public:
  explicit Router(const config::Config& config);
  ~Router();

  // Sets the time for the events that follow, and ends the waits that are due by then.
  void advanceTo(MonoTime now);
  std::optional<MonoTime> nextDeadline() const;
  std::vector<Effect> takeEffects();

  Orders arrive(Arrival arrival);
  Orders orders(CallId id);
  // The attempt has produced output. If the orders have another generation, it was withdrawn.
  Orders answered(CallId id, uint32_t generation);
  // The attempt is about to show the client something else, such as an error.
  Orders committed(CallId id, uint32_t generation);
  // Once for each call, even one that ended before it arrived here.
  Orders finish(CallId id, const Outcome& outcome);

  // Absent if it was called off. Otherwise its end must be reported.
  std::optional<PrewarmOrder> beginPrewarm(EndpointId endpoint, WarmerId id);
  // Whether `sent` went to its sender's wait. If not, it belongs on the pre-warm's own record.
  bool endPrewarm(EndpointId endpoint, WarmerId id, const PrewarmResult& result);
  SlotCopy beginCopy(EndpointId endpoint, WarmerId id);
  void endCopy(EndpointId endpoint, WarmerId id, const SlotCopy& copy);

  void observe(EndpointId endpoint, const Observation& seen);
  // Releases every held call, and holds no more.
  void drain();
  Load load() const;

private:
  struct State;

  std::unique_ptr<State> state_;
};

} // namespace warmgate::router
