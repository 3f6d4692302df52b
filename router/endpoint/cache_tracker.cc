// What an endpoint's calls do to the model of its cache, and what their replies correct.
#include <algorithm>

#include "router/protocol/provider.h"
#include "router/endpoint/endpoint.h"
#include "router/gate/strategies/prefix_strategy.h"

namespace warmgate::router {

constexpr int kRefreshesAtOnce = 64;

// A lifetime that is only assumed is no reason to send a call elsewhere.
MonoTime Endpoint::lapsedUntil() const {
  return settings_.cache.lifetime ? context_.now - *settings_.cache.lifetime : MonoTime::min();
}

std::optional<Duration> Endpoint::cacheLifetime(std::string_view upstream_model) const {
  if (manages_slots_) {
    return std::nullopt;
  }
  return config::isHosted(engine_kind_) ? rulesFor(settings_, upstream_model).lifetime
                                        : lifetimeAt(settings_, engine_kind_);
}

bool Endpoint::isWarmSince(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
                           MonoTime horizon, MonoTime evicted) const {
  const size_t warm = std::min(path.warmAfter(id_, horizon, evicted).length,
                               gate_.engine()->holds(prompt, length).value_or(SIZE_MAX));
  return prompt.blocksWithin(warm) >= prompt.blocksWithin(length);
}

bool Endpoint::isWarm(const Fingerprint& prompt, size_t length, const PrefixIndex::Path& path,
                      std::string_view upstream_model) const {
  if (retired_ || !isUp() || path.warmAfter(id_, MonoTime::min()).length == 0) {
    return false;
  }
  const std::optional<Duration> lifetime = cacheLifetime(upstream_model);
  return isWarmSince(prompt, length, path, lifetime ? context_.now - *lifetime : MonoTime::min(),
                     cache_.horizon());
}

size_t Endpoint::cachedOf(const Call& call, const PrefixIndex::Path& path) const {
  const WarmingStrategy* engine = gate_.engine();
  if (const auto held =
          engine != nullptr ? engine->holds(*call.fingerprint, call.length()) : std::nullopt) {
    return std::max(*held, gate_.awaits(call.whole(), &call));
  }
  return path.usedAfter(id_, std::max(cache_.horizon(), lapsedUntil())).length;
}

void Endpoint::assign(Call& call) {
  call.decision.endpoint = id_;
  call.min_shared = minShared(call);
  call.shows_prefill = call.request->scan.stream || splits(call);
  call.has_own_slot = manages_slots_;
  call.had_room = calls() < std::min(permits(), manages_slots_ ? seen_.slots : SIZE_MAX);
  call.unheld.reset();
  call.expected = {};
  call.share = {.bytes = call.size};
  if (call.length() >= kBlockBytes && takesCalls()) {
    const PrefixIndex::Path path = context_.index.pathOf(*call.fingerprint);
    call.expected = cache_.expect(path, lapsedUntil());
    call.share.bytes -= cachedOf(call, path);
    call.placed_at = context_.now;
    cache_.use(*call.fingerprint, call.length(), context_.now);
    refreshRunningPrompts();
  }
  backlog_.onWaiting(call);
}

// An engine evicts nothing that a running call uses, however long ago that began.
void Endpoint::refreshRunningPrompts() {
  for (int i = 0; i < kRefreshesAtOnce && !in_cache_.empty(); ++i) {
    Call& call = *in_cache_.begin()->second;
    if (call.placed_at > cache_.horizon()) {
      return;
    }
    in_cache_.erase(in_cache_.begin());
    in_cache_.emplace(std::pair(context_.now, call.id), &call);
    call.placed_at = context_.now;
    cache_.refresh(*call.fingerprint, context_.now);
  }
}

void Endpoint::onCacheNews(const KvEviction& news) {
  if (news.cleared) {
    cache_.clear(context_.now);
    checkPinsSoon();
  }
  cache_.tell(news.evicted_until.value_or(MonoTime::min()));
  refreshRunningPrompts();
}

void Endpoint::unassign(Call& call) {
  gate_.unlist(call);
  gate_.endLease(call, journal::Ending::Abandoned);
  backlog_.onGone(call);
  in_cache_.erase({call.placed_at.value_or(MonoTime()), call.id});
  if (const auto placed_at = std::exchange(call.placed_at, {}); placed_at && !call.answered) {
    cache_.retract(*call.fingerprint, std::max(call.expected.cached, call.warmed_to), *placed_at);
  }
  call.warmed_to = 0;
}

bool Endpoint::countHits(const Call& call, const journal::Usage& usage) {
  const double reachable_share =
      static_cast<double>(call.reachable) / static_cast<double>(std::max<size_t>(call.length(), 1));
  const bool is_implied_miss = hits_.add(call.api, usage, reachable_share, context_.counters);
  const bool hides_hit = usage.input_tokens && !usage.cache_read_tokens && !hits_.hasSeenCount() &&
                         call.cache_use.read >= call.min_shared;
  if (const std::string_view hint = hintForHits(engine_kind_);
      hides_hit && !hint.empty() && !std::exchange(advised_of_hits_, true)) {
    context_.effects.push_back({.kind = Effect::Kind::Advise, .endpoint = id_, .advice = hint});
  }
  return is_implied_miss;
}

void Endpoint::learnFromReply(const Call& call, const Reply& reply) {
  const journal::Usage& usage = reply.cost.usage;
  // A provider's cache is bounded by time and not by room, and llama.cpp's is its slots.
  if (!call.placed_at || !call.answered || gate_.engineOf(call.engine_epoch) == nullptr ||
      config::isHosted(engine_kind_) || manages_slots_) {
    return;
  }
  if (const std::optional<size_t> cached = cachedBytes(call, usage)) {
    cache_.correct(call.expected, call.length(), *cached);
  }
  // An engine counts a prompt's age from when its request lets go of it.
  if (cache_.capacity() || settings_.kv_events) {
    cache_.refresh(*call.fingerprint, context_.now, rates_.bytesOf(reply.outputTokens()));
  }
}

} // namespace warmgate::router
