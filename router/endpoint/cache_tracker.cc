#include "router/endpoint/cache_tracker.h"

namespace warmgate::router {

// A lifetime that is only assumed is no reason to send a call elsewhere.
MonoTime CacheTracker::lapsedUntil() const {
  const std::optional<Duration>& lifetime = view_.status.settings().cache.lifetime;
  return lifetime ? view_.clock.now - *lifetime : MonoTime::min();
}

size_t CacheTracker::usedOf(const PrefixIndex::Path& path) const {
  return path.usedAfter(view_.endpoint, std::max(view_.cache.horizon(), lapsedUntil())).length;
}

size_t CacheTracker::cachedOf(const Call& call, const PrefixIndex::Path& path) const {
  const WarmingStrategy* strategy = gate_.strategy().strategy.get();
  const auto held =
      strategy != nullptr ? strategy->holds(*call.fingerprint, call.length()) : std::nullopt;
  return held ? std::max(*held, gate_.awaits(call.whole(), &call)) : usedOf(path);
}

bool CacheTracker::isWarm(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
                          std::string_view upstream_model) const {
  if (view_.status.isRetired() || !view_.status.isUp() ||
      path.warmAfter(view_.endpoint, MonoTime::min()).length == 0) {
    return false;
  }
  const std::optional<Duration> lifetime = gate_.strategy()->lifetime(upstream_model);
  return gate_.strategy()->isWarm(prompt, length, path,
                                  lifetime ? view_.clock.now - *lifetime : MonoTime::min(),
                                  view_.cache.horizon());
}

void CacheTracker::onAssigned(Call& call, const PrefixIndex::Path& path) {
  call.attempt.expected = view_.cache.expect(path, lapsedUntil());
  call.attempt.expected.is_turn = path.earlierTurn(call.length()).has_value();
  call.attempt.placed_at = view_.clock.now;
  view_.cache.use(*call.fingerprint, call.length(), view_.clock.now);
  refreshRunning(view_.cache.horizon());
}

void CacheTracker::onSent(Call& call) {
  if (call.attempt.placed_at) {
    running_.emplace(std::pair(*call.attempt.placed_at, call.id), &call);
  }
}

bool CacheTracker::refreshRunning(MonoTime then) {
  constexpr int kRefreshesAtOnce = 64;
  const MonoTime now = view_.clock.now;
  int refreshed = 0;
  for (; refreshed < kRefreshesAtOnce && !running_.empty(); ++refreshed) {
    Call& call = *running_.begin()->second;
    if (call.attempt.placed_at > then || call.attempt.placed_at == now) {
      break;
    }
    running_.erase(running_.begin());
    call.attempt.placed_at = now;
    onSent(call);
    view_.cache.refresh(*call.fingerprint, now);
  }
  std::erase_if(peers_running_, [](const auto& entry) { return entry.first.expired(); });
  for (auto& [prompt, used_at] : peers_running_) {
    if (used_at <= then && used_at < now && refreshed++ < kRefreshesAtOnce) {
      view_.cache.refresh(*prompt.lock(), used_at = now);
    }
  }
  return refreshed > 0;
}

void CacheTracker::onReply(Call& call, const Reply& reply) {
  Attempt& attempt = call.attempt;
  attempt.output_bytes = view_.rates.bytesOf(reply.outputTokens());
  // A provider's cache is bounded by time and not by size, and llama.cpp's is tracked by slot.
  if (!attempt.placed_at || !attempt.is_prefilled ||
      gate_.strategy().of(attempt.strategy_epoch) == nullptr || view_.status.profile().isHosted() ||
      view_.status.managesSlots()) {
    return;
  }
  if (const std::optional<size_t> cached = cachedBytes(call, reply.cost.usage)) {
    view_.cache.correct(attempt.expected, call.length(), *cached);
  }
  onLetGo(*call.fingerprint, attempt.output_bytes);
}

// An engine counts a prompt's age from when its request lets go of it.
void CacheTracker::onLetGo(const Fingerprint& prompt, size_t output_bytes) {
  if (view_.cache.capacity() || view_.status.settings().kv_events) {
    view_.cache.refresh(prompt, view_.clock.now, output_bytes);
  }
}

void CacheTracker::onUnassigned(Call& call) {
  Attempt& attempt = call.attempt;
  if (const WarmerId id = std::exchange(attempt.decodes_as, 0)) {
    view_.outbox.publish(
        {.kind = PeerEvent::Kind::Finished, .id = id, .output_bytes = attempt.output_bytes});
  }
  if (const std::optional<MonoTime> placed_at = std::exchange(attempt.placed_at, {})) {
    running_.erase({*placed_at, call.id});
    if (!attempt.is_prefilled) {
      view_.cache.retract(*call.fingerprint, std::max(attempt.expected.cached, attempt.warmed_to),
                          *placed_at);
    }
  }
}

size_t CacheTracker::onPeerSent(const std::shared_ptr<const Fingerprint>& prompt) {
  const size_t cached = usedOf(view_.index.pathOf(*prompt));
  view_.cache.use(*prompt, prompt->length(), view_.clock.now);
  peers_running_[prompt] = view_.clock.now;
  return cached;
}

void CacheTracker::onPeerEnded(const Lease& lease, journal::Ending ending, bool is_history) {
  const Fingerprint& prompt = *lease.began.prompt;
  const auto running = peers_running_.extract(lease.began.prompt);
  if (ending != journal::Ending::Answered) {
    if (lease.cached_before) {
      view_.cache.retract(prompt, *lease.cached_before,
                          running ? running.mapped() : lease.heard_at);
    }
    return;
  }
  if (!lease.cached_before) {
    view_.cache.use(prompt, prompt.length(), view_.clock.now);
  } else if (view_.cache.capacity()) {
    view_.cache.refresh(prompt, view_.clock.now);
  }
  if (!is_history) {
    view_.index.recordWarm(prompt, prompt.length(), view_.endpoint, view_.clock.now);
  }
}

void CacheTracker::onPeerDecodes(const std::shared_ptr<const Fingerprint>& prompt) {
  peers_running_[prompt] = view_.clock.now;
}

void CacheTracker::onPeerFinished(const std::shared_ptr<const Fingerprint>& prompt,
                                  size_t output_bytes) {
  if (peers_running_.erase(prompt) > 0) {
    onLetGo(*prompt, output_bytes);
  }
}

void CacheTracker::onEviction(const KvEviction& eviction) {
  if (eviction.cleared) {
    view_.cache.clear(view_.clock.now);
  }
  view_.cache.reportEviction(eviction.evicted_until.value_or(MonoTime::min()));
  refreshRunning(view_.cache.horizon());
}

void CacheTracker::onRestart() {
  view_.cache.clear(view_.clock.now);
  running_.clear();
  peers_running_.clear();
}

} // namespace warmgate::router
