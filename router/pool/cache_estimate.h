#pragma once

#include <optional>
#include <vector>

#include "router/prefix/prefix_index.h"

namespace warmgate::router {

// What a `CacheEstimate` predicted when a prompt was placed. A depth is an LRU stack distance: the
// smallest cache size at which that part would still be cached.
struct Expectation {
  size_t cached = 0;
  bool was_computed = false; // If not, some of that was still on its way.
  size_t once_cached = 0;    // Including what has been evicted.
  size_t depth = 0;
  size_t once_depth = 0;
  bool is_turn = false; // It adds to an earlier prompt of its session.
};

// One endpoint's cache, modelled as LRU. The index knows when each
// prefix was last used there, and this knows how far back the cache reaches.
class CacheEstimate {
public:
  CacheEstimate(EndpointId endpoint, PrefixIndex& index) : endpoint_(endpoint), index_(index) {}

  void clear(MonoTime now);
  // Sets the capacity that the engine reports.
  void declare(std::optional<size_t> bytes);

  // The engine's own events show that the horizon is no earlier than this.
  void reportEviction(MonoTime horizon);

  // Prefixes last used at or before this time have been evicted.
  MonoTime horizon() const { return horizon_; }
  MonoTime clearedAt() const { return cleared_at_; }
  std::optional<size_t> capacity() const { return learned_ ? learned_ : declared_; }
  // How much has been used since that moment.
  size_t depthOf(MonoTime last_used) const;

  // What a prompt would find, if what was last used up to `lapsed` is gone too.
  Expectation expect(const PrefixIndex::Path& path, MonoTime lapsed) const;
  // The prompt's first `length` bytes are the newest in the cache.
  void use(const Fingerprint& prompt, size_t length, MonoTime now);
  // The same for a running call's prompt, which cannot have been evicted, and for its `output`.
  void refresh(const Fingerprint& prompt, MonoTime now, size_t output = 0);
  // Undoes the use at `used_at`, beyond the prompt's first `kept` bytes.
  void retract(const Fingerprint& prompt, size_t kept, MonoTime used_at);
  // The same for that use and all later ones.
  void retractSince(const Fingerprint& prompt, size_t kept, MonoTime since);
  // The endpoint says that `cached` bytes of a prompt of `length` came from its cache.
  void correct(const Expectation& expected, size_t length, size_t cached);

private:
  // The bytes that were last used from `since` until the next layer began.
  struct Layer {
    MonoTime since;
    MonoTime until;
    size_t bytes = 0;
  };

  void record(const Fingerprint& prompt, size_t length, size_t output, MonoTime now,
              MonoTime evicted);
  void remove(size_t bytes, MonoTime last_used);
  void mergeLayers();
  void evict();

  EndpointId endpoint_;
  PrefixIndex& index_;
  std::vector<Layer> layers_; // Oldest first. Evicted layers stay, in case the capacity grows.
  size_t total_ = 0;
  MonoTime cleared_at_ = MonoTime::min();
  MonoTime horizon_ = MonoTime::min();
  MonoTime evicted_until_ = MonoTime::min();
  std::optional<size_t> declared_;
  std::optional<size_t> learned_;
  size_t proven_ = 0; // The depth of a recent hit. A shallower miss was not an eviction.
};

} // namespace warmgate::router
