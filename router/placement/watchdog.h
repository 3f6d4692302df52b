#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "router/placement/outlier_policy.h"
#include "router/placement/scheduler.h"

namespace warmgate::router {

// Finds the endpoints that pass their health checks and answer no call, and has their calls moved.
// A long answer looks the same as none, so it first asks for one token, as a probe.
class Watchdog {
public:
  Watchdog(const Clock& clock, TimerQueue& timers, Outbox& outbox,
           std::unordered_map<CallId, Call>& calls, const Endpoints& endpoints,
           OutlierPolicy& outliers, Scheduler& scheduler)
      : clock_(clock), timers_(timers), outbox_(outbox), calls_(calls), endpoints_(endpoints),
        outliers_(outliers), scheduler_(scheduler) {}

  // From now on it looks at the calls now and then, for as long as any has another place to go.
  void start();
  void review();
  // Asks the endpoint's calls that have no output yet to try elsewhere.
  void giveUpOn(const Endpoint& endpoint);

private:
  struct Probe {
    WarmerId id = 0;
    MonoTime sent_at;
    MonoTime deadline;
  };
  // The calls that await their answers at one endpoint, oldest first.
  using Unanswered = std::vector<Call*>;

  bool isOverdue(const Call& call) const;
  void judgeLanes(const std::map<ModelLanes::Lane, size_t>& overdue_in);
  void judge(Endpoint& endpoint, const Unanswered& calls);
  // The pool's sample for calls like this one.
  AnswerPace::Sample usualFor(const Call& call) const;
  bool sendProbe(Endpoint& endpoint, const Unanswered& calls);
  void onSilent(Endpoint& endpoint, const Unanswered& calls);
  void move(Call& call, const Endpoint& from);

  const Clock& clock_;
  TimerQueue& timers_;
  Outbox& outbox_;
  std::unordered_map<CallId, Call>& calls_;
  const Endpoints& endpoints_;
  OutlierPolicy& outliers_;
  Scheduler& scheduler_;
  std::map<EndpointId, Probe> watched_; // Those that are overdue. A probe's id is 0 if it has none.
  std::vector<ModelLanes::Lane> overdue_lanes_;
  Timer review_;
};

} // namespace warmgate::router
