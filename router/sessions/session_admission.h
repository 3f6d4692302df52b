#pragma once

#include "config/base/lru_map.h"
#include "router/placement/scheduler.h"
#include "router/sessions/cache_room.h"

namespace warmgate::router {

// Working-set admission, as an operating system does against thrashing. While sessions evict each
// other, a turn whose prompt is still cached goes at once. One that has lost it is paused until an
// engine has room that no other session is about to need, and time to compute it again.
class SessionAdmission {
public:
  SessionAdmission(const Clock& clock, TimerQueue& timers, const PrefixIndex& index,
                   WaitRegistry& waits, Endpoints& endpoints, const Placement& placement,
                   Scheduler& scheduler)
      : clock_(clock), timers_(timers), index_(index), waits_(waits), endpoints_(endpoints),
        placement_(placement), scheduler_(scheduler) {}

  void configure(const config::Config& config);
  // Pauses a new call, or has it placed.
  void onArrival(Call& call);
  // Another gateway is sending this prompt. The index must not have it yet.
  void onPeerTurn(const Fingerprint& prompt);
  // Its pause has reached its limit.
  void onDeadline(Call& call);
  void onGone(Call& call);
  // Resumes the calls that this endpoint has room for.
  void offer(Endpoint& endpoint);
  // Runs on a timer, since idle sessions give up their room without any event.
  void review();
  // Resumes every call, and pauses no more.
  void stop();
  size_t paused() const;
  size_t pausedBytesOf(const config::Route& route) const;

private:
  struct Paused {
    FairQueue calls;
    size_t bytes = 0;
  };

  // Notes a call of a named session. Returns whether it is a turn, though it does not extend one.
  bool rewrites(Hash session, size_t length, bool extends);
  // The room where its session last ran, if the call is a turn that would have to be reloaded.
  std::optional<CacheRoom> coldTurnAt(const Call& call, std::optional<Hash> session);
  bool isThrashing(const Call& call, const CacheRoom& home) const;
  Duration pauseLimit(const Call& call, const CacheRoom& home, size_t paused_bytes) const;
  // An empty `among` stands for all members of each call's pool.
  void resume(std::span<const EndpointId> among);
  bool tryResume(Call& call, std::span<const EndpointId> among);
  void unpause(Call& call);
  void scheduleReview();

  const Clock& clock_;
  TimerQueue& timers_;
  const PrefixIndex& index_;
  WaitRegistry& waits_;
  Endpoints& endpoints_;
  const Placement& placement_;
  Scheduler& scheduler_;
  std::map<std::pair<std::string, std::string>, Paused>
      paused_;                 // By route and model. None is empty.
  LruMap<Hash, size_t> named_; // The length of the last turn of each session that has an id.
  std::optional<Duration> keepalive_;
  Duration review_interval_{};
  Timer review_;
  bool is_stopping_ = false;
};

} // namespace warmgate::router
