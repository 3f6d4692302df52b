#pragma once

#include <optional>
#include <string_view>

#include "router/gate/strategies/slots/slots.h"
#include "router/gate/strategy.h"

namespace warmgate::router {

// Plans copies between a llama-server's slots, and judges whether they work and pay there.
class SlotCopier {
public:
  SlotCopier(const EndpointView& view, Slots& slots, bool server_saves_slots);

  // While copies are in use, calls are pinned to their slots. Otherwise they are not, because a
  // pinned call bypasses the server's own cache in RAM.
  bool inUse() const { return in_use_; }
  // The file to restore for a prompt, if that is quicker than computing what it spares.
  Slots::Match worthRestoring(const Fingerprint& prompt, size_t length, size_t warm) const;

  // Saves the source, and fills idle slots until `wanted` hold its content.
  std::optional<SlotCopy> spread(size_t source, size_t wanted);
  SlotCopy restore(size_t file, size_t slot);
  // Saves what a request is about to destroy, if it is likely to be wanted again.
  std::optional<SlotCopy> rescue(size_t slot, size_t kept);
  // Returns the number of slots that were meant to be filled and were not.
  size_t finish(const SlotCopy& copy);

  // A pinned call did or did not find what its slot was thought to hold.
  void observeLookup(bool hit);
  // A prompt came back after its slot had been given away.
  void observeEvictionRegret() { rescues_first_turns_ = true; }
  void observeUnpinnableCall();
  void observeAdapter();
  // Turns copies back on once they have been off for long enough.
  void review();

private:
  void pause(std::string_view advice);
  SlotCopy::Target fill(size_t slot, size_t file, const SlotContent& content);
  std::optional<SlotTransfer> evict(size_t slot, size_t kept);
  void finishSave(const SlotTransfer& save);
  void finishRestore(const SlotTransfer& restore, bool attempted);
  void judge(bool copied);
  Duration copyTime(size_t length) const;
  void stop(std::string_view advice);

  const EndpointView& view_;
  Slots& slots_;
  bool in_use_ = true;
  bool advised_ = false;
  bool rescues_first_turns_ = false;
  TokenTime transfer_;
  std::optional<MonoTime> retry_at_;
  int failures_in_a_row_ = 0;
  double suspicion_ = 0;
};

} // namespace warmgate::router
