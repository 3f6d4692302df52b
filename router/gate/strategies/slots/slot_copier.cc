#include "router/gate/strategies/slots/slot_copier.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {
namespace {

constexpr size_t kMinRescueBytes = 2048;
constexpr int kMaxFailuresInARow = 3;
// A miss adds 1 to the suspicion and a hit takes 0.25 off, so two close misses turn copies off.
constexpr double kHitRelief = 0.25;
constexpr double kMaxSuspicion = 1.5;
constexpr Duration kRetryAfter = std::chrono::minutes(10);
constexpr size_t kReferenceBytes = 64 * kKiB;

constexpr std::string_view kNoSavePath =
    "llama-server cannot copy slots, so calls that share a prefix can only take turns; start it "
    "with --slot-save-path DIR --no-kv-unified";
constexpr std::string_view kSlotsForget =
    "llama-server's slots lose what they hold, so copies are off; start it with --no-kv-unified "
    "(and --swa-full for a sliding-window model), and let Warmgate be its only client";
constexpr std::string_view kUnpinnable =
    "llama-server cannot pin /v1/messages calls to a slot before build 11756, so copies are off "
    "while those come, and calls that share a prefix take turns";
constexpr std::string_view kAdapters =
    "llama-server's slot files do not hold the LoRA, so copies are off while calls name one";
constexpr std::string_view kCopiesFail =
    "slot copies keep failing, so they are off for now; check that llama-server's "
    "--slot-save-path is writable and has room";
constexpr std::string_view kCopiesSlow =
    "copying a slot takes longer than computing it, so copies are off for now; put "
    "llama-server's --slot-save-path on a faster disk or a tmpfs";

} // namespace

SlotCopier::SlotCopier(const EndpointView& view, Slots& slots, bool server_saves_slots)
    : view_(view), slots_(slots), in_use_(slots.slots().size() > 1) {
  if (in_use_ && !server_saves_slots) {
    stop(kNoSavePath);
  }
}

// A copy counts as free until one has been timed, so that the first is always made.
Duration SlotCopier::copyTime(size_t length) const {
  const auto tokens = static_cast<double>(view_.rates.tokensIn(length));
  return Duration(std::llround(tokens * transfer_.micros().value_or(0)));
}

Slots::Match SlotCopier::worthRestoring(const Fingerprint& prompt, size_t length,
                                        size_t warm) const {
  const Slots::Match file = slots_.bestFile(prompt, length);
  const bool pays = in_use_ && file.length > warm &&
                    copyTime(slots_.file(file.index).content.length) <
                        view_.rates.prefillTime(file.length - warm);
  return pays ? file : Slots::Match();
}

std::optional<SlotCopy> SlotCopier::spread(size_t source, size_t wanted) {
  Slot& from = slots_.slots()[source];
  const SlotContent content = from.content;
  const std::optional<size_t> file =
      in_use_ && content.tokens > 0 ? slots_.claimFile(content, true) : std::nullopt;
  if (!file) {
    return std::nullopt;
  }
  SlotCopy copy{.save = SlotTransfer{source, *file, content.tokens}, .reserves_source = true};
  from.busy = true;
  std::vector<size_t> cold = slots_.idleByRisingValue();
  const auto has_content = [&](size_t slot) {
    const size_t held = slots_.slots()[slot].content.match(*content.prompt, content.length);
    return held + kBlockBytes > content.length && held > 0;
  };
  const size_t warm = 1 + std::erase_if(cold, has_content);
  for (size_t i = 0; i < cold.size() && warm + i < wanted; ++i) {
    copy.targets.push_back(fill(cold[i], *file, content));
  }
  return copy;
}

SlotCopy SlotCopier::restore(size_t file, size_t slot) {
  return {.targets = {fill(slot, file, slots_.file(file).content)}};
}

SlotCopy::Target SlotCopier::fill(size_t slot, size_t file, const SlotContent& content) {
  ++slots_.file(file).transfers; // First, so that the eviction cannot claim this very file.
  slots_.slots()[slot].busy = true;
  return {evict(slot, 0), {slot, file, content.tokens}};
}

std::optional<SlotCopy> SlotCopier::rescue(size_t slot, size_t kept) {
  // The request does not wait. It has to be tokenized, so the save nearly always comes first; if
  // not, its token count is wrong and the file is dropped.
  const std::optional<SlotTransfer> save = evict(slot, kept);
  return save ? std::optional(SlotCopy{.save = save}) : std::nullopt;
}

std::optional<SlotTransfer> SlotCopier::evict(size_t slot, size_t kept) {
  const SlotContent& content = slots_.slots()[slot].content;
  if (!in_use_ || content.tokens == 0 || !(content.continued || rescues_first_turns_)) {
    return std::nullopt;
  }
  const size_t unsaved = slots_.unsaved(slot, kept);
  const bool pays =
      unsaved >= kMinRescueBytes && 2 * copyTime(content.length) < view_.rates.prefillTime(unsaved);
  const std::optional<size_t> file = pays ? slots_.claimFile(content, false) : std::nullopt;
  return file ? std::optional(SlotTransfer{slot, *file, content.tokens}) : std::nullopt;
}

size_t SlotCopier::finish(const SlotCopy& copy) {
  const bool saved = !copy.save || copy.save->took;
  if (copy.save) {
    finishSave(*copy.save);
    if (copy.reserves_source) {
      slots_.slots()[copy.save->slot].busy = false;
    }
  }
  size_t unfilled = 0;
  for (const SlotCopy::Target& target : copy.targets) {
    if (target.evict) {
      finishSave(*target.evict);
    }
    finishRestore(target.restore, saved);
    unfilled += target.restore.took ? 0 : 1;
  }
  if (copy.reserves_source || !copy.targets.empty()) {
    judge(saved && unfilled == 0);
  }
  return unfilled;
}

void SlotCopier::finishSave(const SlotTransfer& save) {
  SlotFile& file = slots_.file(save.file);
  --file.transfers;
  file.ready = save.took.has_value();
  if (save.took) {
    transfer_.observe({save.tokens, *save.took});
  }
}

void SlotCopier::finishRestore(const SlotTransfer& restore, bool attempted) {
  SlotFile& file = slots_.file(restore.file);
  Slot& slot = slots_.slots()[restore.slot];
  --file.transfers;
  slot.busy = false;
  if (restore.took) {
    transfer_.observe({restore.tokens, *restore.took});
    slot.content = file.content;
    slot.content.last_used = slots_.tick();
    // A conversation outgrows its file at once; a shared prefix will be wanted again.
    file.content.last_used = file.shared_prefix ? slot.content.last_used : 0;
  } else if (attempted) {
    slot.content = {}; // A failed restore empties the slot.
    file.ready = false;
  }
}

void SlotCopier::judge(bool copied) {
  failures_in_a_row_ = copied ? 0 : failures_in_a_row_ + 1;
  const bool failing = failures_in_a_row_ >= kMaxFailuresInARow;
  if (in_use_ &&
      (failing || copyTime(kReferenceBytes) >= view_.rates.prefillTime(kReferenceBytes))) {
    stop(failing ? kCopiesFail : kCopiesSlow);
    retry_at_ = view_.clock.now + kRetryAfter;
  }
}

void SlotCopier::observeLookup(bool hit) {
  suspicion_ = hit ? std::max(suspicion_ - kHitRelief, 0.0) : suspicion_ + 1;
  if (in_use_ && suspicion_ >= kMaxSuspicion) {
    stop(kSlotsForget);
    retry_at_ = view_.clock.now + kRetryAfter;
  }
}

void SlotCopier::observeUnpinnableCall() {
  pause(kUnpinnable);
}

void SlotCopier::observeAdapter() {
  pause(kAdapters);
}

void SlotCopier::pause(std::string_view advice) {
  if (in_use_ || retry_at_) {
    retry_at_ = view_.clock.now + kRetryAfter;
    stop(advice);
  }
}

void SlotCopier::review() {
  if (view_.clock.hasReached(retry_at_)) {
    retry_at_.reset();
    in_use_ = true;
    transfer_ = {};
    failures_in_a_row_ = 0;
    suspicion_ = 0;
    slots_.forgetIdle(); // Unpinned calls went where the server chose.
  }
}

void SlotCopier::stop(std::string_view advice) {
  in_use_ = false;
  if (!std::exchange(advised_, true)) {
    view_.outbox.add(effect::Advise{view_.endpoint, advice});
  }
}

} // namespace warmgate::router
