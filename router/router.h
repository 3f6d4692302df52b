#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "router/effects.h"
#include "router/peer_event.h"
#include "router/stats.h"

namespace warmgate::router {

// Every decision about calls, as a state machine: an event and the time go in, and effects come
// out. It has no socket, thread, clock or randomness of its own, and takes one event at a time.
class Router {
public:
  Router();
  ~Router();

  // A member whose id is known keeps its calls and its warmth, and so does one that is left out.
  // Calls under an earlier config go on with its routes and members.
  void configure(std::shared_ptr<const config::Config> config, const Members& members);
  // Discovery has changed the members of the present config. Calls that wait or retry follow.
  void setMembers(const Members& members);
  // Frees the ids of the endpoints that no route and no call needs any more, and returns them.
  std::vector<EndpointId> dropUnused();

  // Sets the time for the events that follow, and ends the waits that are due by then.
  void advanceTo(MonoTime now);
  std::optional<MonoTime> nextDeadline() const;
  std::vector<Effect> takeEffects();

  Decision arrive(Arrival arrival);
  Decision decision(CallId id);
  // `request` is null if the call cannot be translated into this form.
  Decision translated(CallId id, const Form& form, std::shared_ptr<const Request> request);
  // The endpoint does not know the attempt's path. If the decision has another generation, the call
  // goes on without the attempt.
  Decision lacksApi(CallId id, uint32_t generation);
  // The attempt has produced output. If the decision has another generation, it was withdrawn.
  Decision answered(CallId id, uint32_t generation);
  // The attempt has no output yet, but its endpoint says that the prompt is cached.
  Decision began(CallId id, uint32_t generation);
  // The prefill leg of a split attempt has ended, and the attempt goes on.
  void prefilled(CallId id, uint32_t generation, const Outcome& outcome);
  // The attempt is about to show the client something else, such as an error.
  Decision committed(CallId id, uint32_t generation);
  // The attempt has failed, and the client has seen nothing of it. If the decision has another
  // generation the call goes on without it. Otherwise it is committed, unless a form is asked for.
  Decision retry(CallId id, uint32_t generation, const UpstreamError& error);
  // The endpoint has refused an edit of ours, so the call goes there again without it.
  Decision resend(CallId id);
  // Once for each call, even one that ended before it arrived here.
  Decision finish(CallId id, const Outcome& outcome);

  // Absent if it was called off. Otherwise its end must be reported.
  std::optional<PrewarmOrder> beginPrewarm(EndpointId endpoint, WarmerId id);
  // Whether `sent` went to its sender's wait. If not, it belongs on the pre-warm's own record.
  bool endPrewarm(EndpointId endpoint, WarmerId id, const PrewarmResult& result);
  SlotCopy beginCopy(EndpointId endpoint, WarmerId id);
  void endCopy(EndpointId endpoint, WarmerId id, const SlotCopy& copy);

  void observe(EndpointId endpoint, const HealthReport& report);
  void onKvEviction(EndpointId endpoint, const KvEviction& eviction);
  // Fails if the engine has no roles, or if a route would be left without one.
  Result<void> setRole(EndpointId endpoint, config::Role role);
  // Another gateway has checked it, in an order of changes that is not known here.
  void followRole(EndpointId endpoint, config::Role role);
  // A draining endpoint finishes its running calls and gets no others. When it resumes, it warms.
  void setDraining(EndpointId endpoint, bool draining);

  // A step of the warm drain that `effect::MoveTurns` asked for. `turn` is a conversation's last.
  TurnMove moveTurn(EndpointId from, std::shared_ptr<const config::Route> route,
                    const std::shared_ptr<const Request>& turn);
  void endMoves(EndpointId from);
  // The answer to `effect::SwitchRole`. Absent if the engine did not say.
  void onRoleKnown(EndpointId endpoint, std::optional<config::Role> role);

  // The copy that `Decision::keep` asked for. `id` is of the original's last block in it.
  void keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy, size_t length);
  // After each `configure`.
  void setConfiguredPins(std::span<const Pin> pins);
  // False if the limit on pins, or on their bytes, has been reached.
  bool addPin(const Pin& pin);
  size_t dropAddedPins();

  void setSharing(Sharing sharing);
  // For every gateway of the cluster to hear, this one too, in this order.
  std::vector<PeerEvent> takePeerEvents();
  void hear(const Peer& peer, std::span<const PeerEvent> events);
  // Where recent prompts went, as history for a router that takes over to hear.
  std::vector<PeerEvent> history() const;
  // Whether this gateway is the one that chooses automatic roles.
  void setDecides(bool decides);
  // Tells the cluster again of its loads, for any gateway that has missed them.
  void repeatLoads();
  // The same for its live leases, which the cluster knows under `self`.
  void repeatLeases(PeerId self);
  // The peer has fallen silent, so its leases expire.
  void forgetPeer(PeerId peer);

  // Releases every held call, and holds no more.
  void drain();
  Load load() const;
  std::vector<PrefixLoad> hotPrefixes() const;
  std::optional<CallStatus> statusOf(CallId id) const;
  // For a prompt that has no messages to tell its session by.
  uint64_t sessionOf(const Fingerprint& prompt) const;

private:
  struct State;

  std::unique_ptr<State> state_;
};

} // namespace warmgate::router
