#include "router/fleet/turn_mover.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr double kSliceMicros = 100'000;
constexpr size_t kLeastSliceBytes = 8 * kKiB;
constexpr size_t kMostSlices = 16;
constexpr size_t kAwaitedPercent = 90;

bool canSpareTime(const Endpoint& endpoint) {
  return endpoint.hasSparePermit() && endpoint.load.waitingBytes() == 0 &&
         endpoint.load.sentBytes() * endpoint.load.microsPerByte() < kSliceMicros / 2;
}

} // namespace

// What has been used since those conversations that may yet come back.
size_t TurnMover::workingSetOf(const Endpoint& endpoint, const Endpoint& from) const {
  return endpoint.cache.depthOf(from.moving_since.value_or(clock_.now) -
                                from.turns.gapOf(kAwaitedPercent));
}

std::vector<Endpoint*> TurnMover::targetsFor(const Endpoint& from, const Pool& pool,
                                             const Request& turn,
                                             const PrefixIndex::Path& path) const {
  std::vector<Endpoint*> targets;
  const auto held = [&path](const Endpoint* at) {
    return path.usedAfter(at->id, at->cache.horizon()).length;
  };
  for (const EndpointId id : pool.members()) {
    Endpoint& endpoint = endpoints_[id];
    const EndpointStatus& status = endpoint.status;
    if (endpoint.isFit() && !status.settings().isThirdParty() &&
        status.role() != config::Role::Decode && endpoint.apis.serves(turn.api) &&
        !status.refuses(upstreamModel(pool.route(), turn)) &&
        (!status.isChecked() || turn.caller == Hash() || status.report().takes_own_requests) &&
        workingSetOf(endpoint, from) + turn.shareable - std::min(turn.shareable, held(&endpoint)) <=
            endpoint.cache.capacity().value_or(SIZE_MAX)) {
      targets.push_back(&endpoint);
    }
  }
  if (!targets.empty()) {
    const size_t most = held(std::ranges::max(targets, {}, held));
    std::erase_if(targets, [&](const Endpoint* each) {
      return held(each) + std::max(kLeastSliceBytes / 2, turn.shareable / kMostSlices) < most;
    });
  }
  return targets;
}

bool TurnMover::sendSlice(Endpoint& to, Move& move, const std::shared_ptr<Pool>& pool,
                          const std::shared_ptr<const Request>& turn, size_t warm) {
  const size_t whole = turn->shareable;
  const size_t slice = std::max({static_cast<size_t>(kSliceMicros / to.load.microsPerByte()),
                                 kLeastSliceBytes, whole / kMostSlices});
  const size_t cut = turn->read().cutAt(2 * (whole - warm) > 3 * slice ? warm + slice : whole);
  // llama-server's slots keep one prompt each, and a block that cannot be cut goes with the rest.
  const size_t length = to.status.managesSlots() || cut < warm + slice / 2 ? whole : cut;
  if (!to.view.policyFor(*pool, *turn).isHarmless(length)) {
    return false;
  }
  move.warm_before = warm;
  move.slice = to.warmup.run(
      {.cause = journal::PrewarmCause::Drain, .pool = pool, .request = turn, .length = length});
  return move.slice != 0;
}

std::pair<TurnMove, Endpoint*> TurnMover::advance(const Endpoint& from,
                                                  const std::shared_ptr<Pool>& pool,
                                                  const std::shared_ptr<const Request>& turn) {
  const PrefixIndex::Path path = index_.pathOf(*turn->read().fingerprint());
  const auto is_whole = [&](const Endpoint& at) {
    return at.warmLength(path) + kBlockBytes > turn->shareable;
  };
  auto move =
      std::ranges::find(moves_, turn.get(), [](const auto& each) { return each.second.turn; });
  if (move == moves_.end()) {
    // One that its engine has evicted would have missed anyway.
    if (2 * path.usedAfter(from.id, from.cache.horizon()).length < turn->shareable) {
      return {TurnMove::Done, nullptr};
    }
    std::vector<Endpoint*> targets = targetsFor(from, *pool, *turn, path);
    if (targets.empty() ||
        std::ranges::any_of(targets, [&](const Endpoint* each) { return is_whole(*each); })) {
      return {TurnMove::Done, nullptr};
    }
    std::erase_if(targets, [this](const Endpoint* each) {
      return moves_.contains(each->id) || each->warmup.isWarming() || !canSpareTime(*each);
    });
    if (targets.empty()) {
      return {TurnMove::NoCapacity, nullptr};
    }
    const Endpoint* to = std::ranges::min(
        targets, {}, [&](const Endpoint* each) { return workingSetOf(*each, from); });
    move = moves_.emplace(to->id, Move{from.id, turn.get()}).first;
  }
  Endpoint* to = endpoints_.find(move->first);
  Move& state = move->second;
  if (to != nullptr && to->isFit() && !to->status.isRetired()) {
    if (to->gate.warmers.has(state.slice)) {
      return {TurnMove::UnderWay, nullptr};
    }
    const size_t warm = to->warmLength(path);
    const bool goes_on = !is_whole(*to) && (state.slice == 0 || warm > state.warm_before);
    if (goes_on && (!canSpareTime(*to) || sendSlice(*to, state, pool, turn, warm))) {
      return {TurnMove::UnderWay, to};
    }
  }
  moves_.erase(move);
  return {TurnMove::Done, nullptr};
}

} // namespace warmgate::router
