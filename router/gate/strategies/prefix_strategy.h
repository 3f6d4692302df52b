#pragma once

#include "router/gate/strategies/cold_calls.h"
#include "router/gate/strategies/hold_record.h"

namespace warmgate::router {

// Any server whose cache is usable by every call once one has produced output. A streamed call
// shows that moment, so it can lead the others; unstreamed ones need a pre-warm. vLLM and SGLang
// are such servers, whose prefixes do not lapse.
class PrefixStrategy final : public WarmingStrategy {
public:
  explicit PrefixStrategy(const EndpointView& view);

  Plan plan(const Call& call, const Sharers& sharers) const override;
  std::optional<size_t> warmLength(const Call& call) const override {
    return std::max(warmthOf(call).length, call.attempt.warmed_to);
  }
  std::optional<MonoTime> unseenSince(const Call& call, size_t length) const override {
    return cold_.unseenSince(call, length, view_);
  }
  Duration warmingTime(size_t length) const override;
  Duration releaseDelay() const override {
    return view_.status.settings().cache.release_delay.value_or(Duration::zero());
  }
  std::optional<Duration> lifetime(std::string_view /*model*/) const override;

  std::optional<SlotCopy> onCallSent(Call& call) override;
  void onCallPrefilled(Call& call) override;
  std::optional<Renewable> renewableOf(const Call& answered) const override;
  void onCallGone(Call& call, const Reply* reply) override;
  std::optional<SlotCopy> onPrewarmEnded(const Warmer& prewarm, const Reply* reply) override;

private:
  PrefixIndex::Warmth warmthOf(const Call& call) const;
  // Where the last system turn ends that the engine may move to the top, or 0.
  size_t lastHoistedTurn(const Call& call) const;
  Leases::Match peerOf(const Call& call, PeerEvent::Role role) const {
    return view_.leases.ofPeer(call, view_.endpoint, role);
  }
  Plan planHold(const Call& call, const Sharers& sharers) const;
  // Whether this sharer should go unheld, to show if the engine shares a prefill by itself.
  bool isTrial(const Sharers& sharers) const;
  void learnFromMiss(const Call& call, const journal::Usage& usage);
  // Whether a sharer found its first `shared` bytes cached, if anything shows that.
  std::optional<bool> wasHit(const Call& call, size_t shared, const Reply& reply) const;

  HoldRecord holds_;
  MonoTime horizon_; // Prefixes last used at or before this time are gone.
  ColdCalls cold_;
};

} // namespace warmgate::router
