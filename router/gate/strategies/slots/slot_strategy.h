#pragma once

#include "router/gate/strategies/slots/slot_copier.h"
#include "router/gate/strategies/slots/slots.h"
#include "router/gate/strategy.h"

namespace warmgate::router {

// llama-server keeps a prefix in one slot, for one call at a time. So a burst needs the warm slot
// copied; failing that, calls with short answers can take turns in it.
class SlotStrategy final : public WarmingStrategy {
public:
  explicit SlotStrategy(const EndpointView& view);

  void onCallArrived(const Call& call) override;
  Plan plan(const Call& call, const Sharers& sharers) const override;
  std::optional<size_t> holds(const Fingerprint& prompt, size_t length) const override;
  bool hasIdleSlot() const override { return slots_.anyIdle(); }
  Duration warmingTime(size_t length) const override;

  std::optional<SlotCopy> onCallSent(Call& call) override;
  std::optional<SlotCopy> onPrewarmSent(Warmer& prewarm) override;
  void onCallPrefilled(Call& call) override;
  void onCallGone(Call& call, const Reply* reply) override;
  std::optional<SlotCopy> onPrewarmEnded(const Warmer& prewarm, const Reply* reply) override;
  SlotCopy beginRestore(const Call& call) override;
  size_t onCopyEnded(const SlotCopy& copy) override { return copier_.finish(copy); }

private:
  // What a call could start from.
  struct WarmStart {
    std::optional<Slots::Match> slot; // Absent if none is idle.
    Slots::Match file;                // Of length 0 unless it is worth restoring.

    size_t warm() const { return slot ? slot->length : 0; }
    size_t best() const { return std::max(warm(), file.length); }
  };

  WarmStart warmStartOf(const Call& call) const;
  std::optional<Plan> planRegroup(const Call& call, size_t have) const;
  std::optional<Plan> planTurn(const Call& call, const Sharers& sharers, size_t have) const;
  std::optional<Plan> planPrewarm(const Call& call, const Sharers& sharers, size_t have) const;
  bool isHeldElsewhere(const Call& call, size_t length) const;
  Slot& occupy(Slots::Match place, std::shared_ptr<const Fingerprint> prompt, size_t length);
  void vacate(Slot& slot, const Reply* reply);

  MonoTime started_at_;
  Slots slots_;
  SlotCopier copier_;
};

} // namespace warmgate::router
