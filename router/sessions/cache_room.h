#pragma once

#include "router/endpoint/endpoint.h"

namespace warmgate::router {

// One endpoint's cache, seen as room for sessions. It rests on the LRU estimate, so a shared prefix
// counts once, and one-off calls and the calls of other gateways count too.
class CacheRoom {
public:
  // Whether it is an LRU cache of the operator's own.
  static bool appliesTo(const Endpoint& endpoint);
  // Absent if it is not, or if its size is not known.
  static std::optional<CacheRoom> of(Endpoint& endpoint, MonoTime now);

  // Notes the turn of a session that last ran here. Returns whether it has lost enough of its
  // `known` bytes to be worth a pause.
  bool onTurn(const PrefixIndex::EarlierTurn& earlier, size_t known, size_t cached);
  bool isWorthPausing(size_t known, size_t cached) const;
  // The share of its time that goes to prompts that were evicted between quick turns.
  double reloadingShare() const;

  // The room that would be left with this call, without evicting a session that is expected back.
  double leftWith(const Call& call, const PrefixIndex& index);
  // Whether the sessions here have grown past the cache, so that the caller's should leave.
  bool shed(const Call& call, const PrefixIndex& index);
  // Whether `bytes` of prefill could begin about now, so that warm turns do not queue behind many.
  bool canReload(size_t bytes) const;
  void onReload(size_t bytes);

  size_t capacity() const { return capacity_; }
  Duration timeToCompute(double bytes) const;
  // How long a prompt lasts, while the engine does nothing but compute others.
  Duration fillTime() const { return timeToCompute(static_cast<double>(capacity_)); }

private:
  CacheRoom(Endpoint& endpoint, size_t capacity, MonoTime now)
      : endpoint_(endpoint), capacity_(capacity), now_(now) {}

  Duration keptFor() const;
  // The working set: what has been used within `keptFor`, and this call.
  size_t workingSetWith(const Call& call, const PrefixIndex& index);
  double backlogBytes() const;

  Endpoint& endpoint_;
  size_t capacity_;
  MonoTime now_;
};

} // namespace warmgate::router
