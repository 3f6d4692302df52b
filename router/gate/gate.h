#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "router/context.h"
#include "router/gate/strategy.h"
#include "router/warmup/renewals.h"
#include "router/queue/wait_registry.h"

namespace warmgate::router {

// One endpoint's warmers, and the calls held behind them. The engine says who should wait for
// what; the gate keeps the promises about waiting. Calls that it lets go are kept for the
// endpoint to admit again.
class Gate {
public:
  Gate(EndpointView site, WaitRegistry& room)
      : site_(site), context_(site.context), room_(room), renewals_(site.context) {}

  // A new engine knows nothing of the old one's warmers, so their waiters are released.
  void replaceEngine(std::unique_ptr<WarmingStrategy> engine);
  WarmingStrategy* engine() const { return engine_.get(); }
  // Null if the engine was replaced since then.
  WarmingStrategy* engineOf(uint64_t epoch) const { return epoch == epoch_ ? engine_.get() : nullptr; }

  // Never a step that holds, unless there is room and time for it.
  Plan plan(Call& call, bool has_permit);
  // The call, and one that the plan withdraws, must be loose.
  void hold(Call& call, const Plan& plan);
  // Whether others can find the call as a sharer while it waits.
  void list(Call& call);
  void unlist(Call& call) { waiting_.erase(call.waiting_seat); }

  void onCallSent(Call& call);
  void onCallAnswered(Call& call);
  // A call that was sent has ended or is withdrawn.
  void onCallGone(Call& call, const Outcome& outcome);
  void onHeldCallGone(Call& call, bool client_left);
  void onHoldExpired(Call& call);
  void onWarmerDeadline(WarmerId id);
  void releaseAll();

  PrewarmPolicy policyFor(const config::Route& route, const Request& request) const {
    return site_.policyFor(route, request);
  }
  Renewals& renewals() { return renewals_; }
  // It takes a permit at once. Gives 0 if a warmer on its way covers the prefix already.
  WarmerId run(BackgroundPrewarm errand);
  const Warmer& warmer(WarmerId id) const { return warmers_.at(id); }
  bool has(WarmerId id) const { return warmers_.contains(id); }
  // The most of a prefix that a warmer or a waiting call has.
  size_t awaits(Prefix prefix, const Call* except) const;

  // Gives the permit to a pre-warm that needs one, unless `rival` has a higher priority.
  bool grantPrewarmPermit(const Call* rival);
  // Null if it was called off before the gateway came to start it.
  const Warmer* begin(WarmerId id);
  // Whether the sender's wait took what the pre-warm cost.
  bool onPrewarmEnded(WarmerId id, const PrewarmResult& result);
  void onCopyEnded(WarmerId id, const SlotCopy& copy);

  // By which other gateways know this endpoint.
  void setSalt(uint64_t salt) { salt_ = salt; }
  bool isClaiming(WarmerId id) const;
  // If it is granted, gives its sender, loose and with the lease. The other waiters are released.
  Call* endClaim(WarmerId id, bool granted);
  void endLease(Call& call, journal::Ending ending);
  void onPeerEnded(WarmerId id, journal::Ending ending);
  // Each keeps a permit.
  size_t pendingClaims() const { return pending_claims_; }

  // The first of the released calls, unless `rival` goes before it.
  Call* takeReleased(const Call* rival);
  bool isIdle() const { return warmers_.empty(); }
  size_t held() const { return held_; }
  size_t prewarmsInFlight() const { return prewarms_in_flight_; }

private:
  // One that the cluster has heard of keeps that `id`.
  Warmer& create(journal::WarmerKind kind, CallId sender, WorkerId worker, WarmerId id = 0);
  // The plan as the endpoint's policy on pre-warms leaves it.
  Plan vet(const Call& call, Plan plan) const;
  void offer(Warmer& warmer, std::shared_ptr<const Request> request, size_t length);
  Warmer& warmerFor(Call& call, const Plan& plan);
  Warmer& leadBy(Call& lead, const Plan& plan);
  Warmer& orderCopy(SlotCopy copy, CallId sender, WorkerId worker);
  void start(Warmer& prewarm);
  void attach(Call& call, Warmer& warmer, size_t length);
  void judgeUnheld(Call& call, const Warmer& warmer);
  void detach(Call& call, journal::Ending ending);
  void letGo(Call& call) { released_.emplace(std::pair(-call.qos.priority, call.id), &call); }
  void release(Warmer& warmer, journal::Ending ending);
  void settle(Warmer& warmer);
  void handOverToCopy(Warmer& prewarm, SlotCopy copy);
  void dropIfUnwanted(Warmer& warmer);
  void setDeadline(Warmer& warmer, std::optional<MonoTime> at);
  void unseat(Warmer& warmer);
  void erase(Warmer& warmer);

  // What to do first, if the call is about to compute a prefix that another gateway might too.
  std::optional<Plan> planClaim(const Call& call, const Plan& plan, bool has_permit) const;
  Warmer& claim(Call& call, const Plan& plan);
  Warmer& awaitPeer(const Call& call, const Plan& plan);
  bool announce(PeerEvent notice);
  void announceSent(Call& call);
  void announceStart(Warmer& prewarm);
  void announceEnd(Warmer& warmer, journal::Ending ending);

  EndpointView site_;
  Context& context_;
  WaitRegistry& room_;
  std::unique_ptr<WarmingStrategy> engine_;
  uint64_t epoch_ = 1; // No engine has 0.
  Renewals renewals_;

  std::map<WarmerId, Warmer> warmers_;
  PromptSet<Warmer> joinable_;
  PromptSet<Warmer> claims_;
  PromptSet<Call> waiting_;
  std::deque<Warmer*> needing_permit_;
  std::map<std::pair<int, CallId>, Call*> released_; // By falling priority, and then arrival.
  size_t held_ = 0;
  size_t prewarms_in_flight_ = 0;
  size_t pending_claims_ = 0;
  uint64_t salt_ = 0;
};

} // namespace warmgate::router
