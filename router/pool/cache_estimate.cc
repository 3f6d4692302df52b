#include "router/pool/cache_estimate.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kLayersInCache = 32;
// The sizing curve needs depths of up to eight times the cache.
constexpr size_t kCachesKept = 9;
constexpr size_t kMaxLayers = 4 * kLayersInCache;
constexpr size_t kThinnestLayer = 2 * kKiB;
// Whole blocks, the chat template and uneven tokens all blur a count of cached bytes.
constexpr size_t kBlurBytes = 4 * kBlockBytes;
constexpr size_t kBlurShare = 8;

} // namespace

void CacheEstimate::clear(MonoTime now) {
  layers_.clear();
  total_ = proven_ = 0;
  learned_.reset();
  horizon_ = cleared_at_ = now - Duration(1);
}

void CacheEstimate::declare(std::optional<size_t> bytes) {
  declared_ = bytes;
  evict();
}

void CacheEstimate::reportEviction(MonoTime horizon) {
  evicted_until_ = std::max(evicted_until_, horizon);
  evict();
}

Expectation CacheEstimate::expect(const PrefixIndex::Path& path, MonoTime lapsed) const {
  const MonoTime gone = std::max(cleared_at_, lapsed);
  const PrefixIndex::Warmth held = path.usedAfter(endpoint_, std::max(horizon_, gone));
  const PrefixIndex::Warmth once = path.usedAfter(endpoint_, gone);
  return {.cached = held.length,
          .was_computed = path.warmAfter(endpoint_, gone, horizon_).length >= held.length,
          .once_cached = once.length,
          .depth = held.length + depthOf(held.last_used),
          .once_depth = once.length + depthOf(once.last_used)};
}

size_t CacheEstimate::depthOf(MonoTime last_used) const {
  size_t depth = 0;
  for (auto layer = layers_.rbegin(); layer != layers_.rend() && layer->since > last_used;
       ++layer) {
    depth += layer->bytes;
  }
  return depth;
}

void CacheEstimate::use(const Fingerprint& prompt, size_t length, MonoTime now) {
  record(prompt, length, 0, now, horizon_);
}

void CacheEstimate::refresh(const Fingerprint& prompt, MonoTime now, size_t output) {
  record(prompt, prompt.length(), output, now, cleared_at_);
}

void CacheEstimate::record(const Fingerprint& prompt, size_t length, size_t output, MonoTime now,
                           MonoTime evicted) {
  const auto on_reused = [this](size_t bytes, MonoTime at) { remove(bytes, at); };
  index_.recordUse(prompt, length, {endpoint_, now, evicted, on_reused});
  const size_t thickness = std::max(capacity().value_or(total_) / kLayersInCache, kThinnestLayer);
  if (layers_.empty() || (layers_.back().bytes >= thickness && layers_.back().until < now)) {
    std::erase_if(layers_, [](const Layer& layer) { return layer.bytes == 0; });
    layers_.push_back({now, now});
  }
  layers_.back().until = now;
  layers_.back().bytes += length + output;
  total_ += length + output;
  evict();
}

void CacheEstimate::retract(const Fingerprint& prompt, size_t kept, MonoTime used_at) {
  remove(index_.retractUse(prompt, kept, endpoint_, used_at, used_at), used_at);
}

void CacheEstimate::retractSince(const Fingerprint& prompt, size_t kept, MonoTime since) {
  remove(index_.retractUse(prompt, kept, endpoint_, since, MonoTime::max()), since);
}

void CacheEstimate::remove(size_t bytes, MonoTime last_used) {
  const auto layer = std::ranges::lower_bound(layers_, last_used, {}, &Layer::until);
  if (layer != layers_.end() && layer->since <= last_used) {
    bytes = std::min(bytes, layer->bytes);
    layer->bytes -= bytes;
    total_ -= bytes;
  }
}

// Merges the two neighbours that are thinnest for their depth, so that every depth is known to
// within a few percent. What lies deeper than is kept goes first.
void CacheEstimate::mergeLayers() {
  const size_t space = std::max(capacity().value_or(0), kThinnestLayer);
  size_t chosen = 0;
  if (capacity() && total_ - layers_[0].bytes - layers_[1].bytes < kCachesKept * space) {
    double least = 1e300;
    size_t depth = layers_.back().bytes;
    for (size_t older = layers_.size() - 2; older-- > 0; depth += layers_[older + 1].bytes) {
      const double thickness =
          static_cast<double>(layers_[older].bytes + layers_[older + 1].bytes) /
          static_cast<double>(std::max(depth, space));
      chosen = thickness <= least ? older : chosen;
      least = std::min(least, thickness);
    }
  }
  layers_[chosen + 1].since = layers_[chosen].since;
  layers_[chosen + 1].bytes += layers_[chosen].bytes;
  layers_.erase(layers_.begin() + static_cast<ptrdiff_t>(chosen));
}

void CacheEstimate::evict() {
  if (layers_.size() > kMaxLayers) {
    mergeLayers();
  }
  horizon_ = std::max(cleared_at_, evicted_until_);
  const size_t space = capacity().value_or(SIZE_MAX);
  if (total_ <= space) {
    return;
  }
  size_t depth = layers_.back().bytes;
  for (auto layer = std::next(layers_.rbegin()); layer != layers_.rend(); ++layer) {
    if (depth + layer->bytes / 2 > space) {
      horizon_ = std::max(layer->until, evicted_until_);
      return;
    }
    depth += layer->bytes;
  }
}

void CacheEstimate::correct(const Expectation& expected, size_t length, size_t cached) {
  const size_t blur = std::max(kBlurBytes, length / kBlurShare);
  const size_t known = capacity().value_or(total_);
  if (cached > expected.cached + blur && expected.once_cached > expected.cached + blur) {
    proven_ = std::max(proven_, expected.once_depth);
    // Someone else may have warmed a shared prefix again, but nobody else has a session's prompt.
    const size_t most = expected.is_turn ? SIZE_MAX : known + known / kLayersInCache;
    learned_ = std::max(known, std::min(expected.once_depth, most));
  } else if (cached + blur < expected.cached && expected.was_computed) {
    proven_ -= proven_ / kLayersInCache;
    if (expected.depth > proven_) {
      // A declared size is nearly right, so it shrinks slowly. A guessed one may be halved.
      const size_t step = declared_ ? known / kLayersInCache : known / 2;
      const size_t reach = expected.depth - (expected.is_turn ? expected.cached - cached : 0);
      learned_ = std::min(known, std::max(reach, known - step));
    }
  } else if (expected.cached > blur && cached + blur >= expected.cached) {
    proven_ = std::max(proven_, expected.depth);
  }
  evict();
}

} // namespace warmgate::router
