#pragma once

#include "router/gate/gate.h"

namespace warmgate::router {

// Keeps the estimate of one endpoint's cache in step with the calls that are sent there, and
// corrects it by their replies.
class CacheTracker {
public:
  CacheTracker(const EndpointView& view, const Gate& gate) : view_(view), gate_(gate) {}

  // How much of a readable call's prompt should be cached by the time that its turn comes.
  size_t cachedOf(const Call& call, const PrefixIndex::Path& path) const;
  // Whether the prefix is believed to be cached there. `path` is that of `prompt`.
  bool isWarm(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
              std::string_view upstream_model) const;

  // The prompt counts as cached from now on, and not from its answer, or a burst would scatter.
  void onAssigned(Call& call, const PrefixIndex::Path& path);
  void onSent(Call& call);
  void onReply(Call& call, const Reply& reply);
  void onUnassigned(Call& call);
  // Another gateway has sent this prompt there. Returns how much of it was cached before.
  size_t onPeerSent(const std::shared_ptr<const Fingerprint>& prompt);
  void onPeerEnded(const Lease& lease, journal::Ending ending, bool is_history);
  // Its prompt stays in the cache for as long as it runs.
  void onPeerDecodes(const std::shared_ptr<const Fingerprint>& prompt);
  void onPeerFinished(const std::shared_ptr<const Fingerprint>& prompt, size_t output_bytes);
  void onEviction(const KvEviction& eviction);
  void onRestart();
  // An engine frees a running call's prompt later than any that has ended. So those that began by
  // `then` count as used now. Returns whether there were any, which changes the index.
  bool refreshRunning(MonoTime then);

private:
  void onLetGo(const Fingerprint& prompt, size_t output_bytes);
  MonoTime lapsedUntil() const;
  size_t usedOf(const PrefixIndex::Path& path) const;

  const EndpointView& view_;
  const Gate& gate_;
  std::map<std::pair<MonoTime, CallId>, Call*> running_; // By `placed_at`.
  // The prompts that peers' calls are computing there, and when each last counted as used.
  std::map<std::weak_ptr<const Fingerprint>, MonoTime, std::owner_less<>> peers_running_;
};

} // namespace warmgate::router
