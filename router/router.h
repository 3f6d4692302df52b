#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "config/config.h"
#include "router/cluster/peer_event.h"
#include "router/stats.h"
#include "router/effects.h"

namespace warmgate::router {

// Every decision about calls, as a state machine: an event and the time go in, and effects come
// out. It has no socket, thread, clock or randomness of its own, and takes one event at a time.
class Router {
public:
  // Each endpoint's id is its position.
  explicit Router(const config::Config& config);
  ~Router();

  // Gives each of the config's endpoints one of `ids`, by which the routes of arrivals name them.
  // An id that is known keeps its calls and its warmth, and so does one that is left out.
  void configure(const config::Config& config, std::span<const EndpointId> ids);
  // After each `configure`. Calls that came under an earlier copy of one of these go on with it.
  void followDiscovery(std::span<const std::shared_ptr<const config::Route>> routes);
  // Frees the id of an endpoint that no route names any more. False while it still has work.
  bool forget(EndpointId endpoint);

  // Sets the time for the events that follow, and ends the waits that are due by then.
  void advanceTo(MonoTime now);
  std::optional<MonoTime> nextDeadline() const;
  std::vector<Effect> takeEffects();

  Decision arrive(Arrival arrival);
  Decision decision(CallId id);
  // The attempt has produced output. If the decision have another generation, it was withdrawn.
  Decision answered(CallId id, uint32_t generation);
  // The prefill leg of a split attempt has ended, and the attempt goes on.
  void prefilled(CallId id, uint32_t generation, const Outcome& outcome);
  // The attempt is about to show the client something else, such as an error.
  Decision committed(CallId id, uint32_t generation);
  // The attempt has failed, and the client has seen nothing of it. If the decision have another
  // generation the call goes on without it; otherwise it is committed.
  Decision retry(CallId id, uint32_t generation, const Outcome& outcome);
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

  void observe(EndpointId endpoint, const HealthReport& seen);
  void onKvEviction(EndpointId endpoint, const KvEviction& news);
  // The error says why not.
  Result<void> setRole(EndpointId endpoint, config::Role role);
  // A draining endpoint finishes its running calls and gets no others. When it resumes, it warms.
  void setDraining(EndpointId endpoint, bool draining);

  // The copy that `Decision::keep` asked for. `id` is the hash of the original's mark at that length.
  void keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy, size_t length);
  // After each `configure`.
  void setConfiguredPins(std::span<const Pin> pins);
  // False if there is no room.
  bool addPin(const Pin& pin);
  size_t dropAddedPins();

  void setSharing(Sharing sharing);
  // For every gateway of the cluster to hear, this one too, in this order.
  std::vector<PeerEvent> takePeerEvents();
  void hear(const Speaker& speaker, std::span<const PeerEvent> notices);
  // Its leases expire.
  void forgetPeer(uint64_t speaker);

  // Releases every held call, and holds no more.
  void drain();
  Load load() const;
  std::vector<PrefixLoad> hotPrefixes() const;
  std::optional<CallStatus> statusOf(CallId id) const;

private:
  struct State;

  std::unique_ptr<State> state_;
};

} // namespace warmgate::router
