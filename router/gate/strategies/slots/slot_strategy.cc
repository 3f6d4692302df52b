#include "router/gate/strategies/slots/slot_strategy.h"

#include <algorithm>

#include "router/gate/strategies/patience.h"

namespace warmgate::router {
namespace {

using journal::Verdict;

// Each turn journals a wait for every call in line, so the records grow quadratically with the
// line.
constexpr size_t kMaxLine = 16;
constexpr Duration kPrefillSlack = std::chrono::milliseconds(100);

} // namespace

SlotStrategy::SlotStrategy(const EndpointView& view)
    : WarmingStrategy(view), started_at_(view.clock.now), slots_(view.status.report().slots),
      copier_(view, slots_, view.status.report().saves_slots) {}

SlotStrategy::WarmStart SlotStrategy::warmStartOf(const Call& call) const {
  const Fingerprint& prompt = *call.fingerprint;
  const Slots::Match file =
      call.attempt.restored ? Slots::Match() : copier_.worthRestoring(prompt, call.length(), 0);
  WarmStart start{slots_.choose(&prompt, call.length(), file.length)};
  if (file.length + kBlockBytes >= start.warm() + call.min_shared &&
      file.length > start.warm() + kBlockBytes) {
    start.file = copier_.worthRestoring(prompt, call.length(), start.warm());
  } else {
    start.slot = slots_.choose(&prompt, call.length(), 0);
  }
  return start;
}

// Older llama-servers drop `id_slot` from a Messages call, and while those come, no slot is surely
// ours. A slot's file does not say which adapter computed it.
void SlotStrategy::onCallArrived(const Call& call) {
  if (!call.dialect->can_pin_slot && !view_.status.report().pins_every_api) {
    copier_.observeUnpinnableCall();
  } else if (!call.request->scan.other_models.empty()) {
    copier_.observeAdapter();
  }
}

Plan SlotStrategy::plan(const Call& call, const Sharers& sharers) const {
  const WarmStart start = warmStartOf(call);
  const size_t have = start.best();
  if (sharers.warmer.common >= have + call.min_shared &&
      (sharers.warmer.owner->as<kind::Copy>() != nullptr ||
       Patience(call, have, view_).allows(*sharers.warmer.owner))) {
    return {step::Join{sharers.warmer.owner}, sharers.warmer.common};
  }
  std::optional<Plan> hold = planRegroup(call, have);
  if (!hold && start.slot) {
    hold = planTurn(call, sharers, have);
  }
  if (!hold) {
    hold = planPrewarm(call, sharers, have);
  }
  if (hold) {
    return *hold;
  }
  if (sharers.has_permit && start.file.length > 0) {
    return {step::Restore{}, start.file.length};
  }
  if (have > 0 && have + kBlockBytes > call.min_shared) {
    return Plan::pass(Verdict::Warm);
  }
  const bool shared = isHeldElsewhere(call, have + call.min_shared);
  return Plan::pass(shared ? Verdict::NoGain : Verdict::Lone);
}

// A generating slot cannot be saved, so a sharer that is still in prefill is called back, and its
// slot is pre-warmed instead. What it has computed of the shared part survives.
std::optional<Plan> SlotStrategy::planRegroup(const Call& call, size_t have) const {
  const size_t covered = std::max(have, call.attempt.warmed_to);
  std::optional<Plan> best;
  for (const Slot& slot : slots_.slots()) {
    Call* other = slot.call;
    if (!copier_.inUse() || other == nullptr || other->attempt.is_prefilled ||
        !other->decision.withdrawable ||
        (!other->request->scan.stream && view_.clock.now > slot.prefill_ends)) {
      continue;
    }
    const size_t shared = call.prompt().cutAt(compare(call.shareable(), other->shareable()).common);
    if (shared < covered + call.min_shared || (best && shared <= best->length)) {
      continue;
    }
    // What the slot holds beyond the shared part is lost, and must be less than the gain.
    const size_t break_even = 2 * shared - covered;
    const bool loses_more =
        other->length() > break_even &&
        view_.clock.now - other->attempt.sent_at >=
            view_.rates.prefillTime(break_even -
                                    std::min(break_even, other->attempt.expected_warm));
    if (!loses_more) {
      best = {step::Prewarm{.withdraws = other}, shared};
    }
  }
  return best;
}

// Waiting for a busy slot pays if the answers ahead take less than computing the prefix again.
std::optional<Plan> SlotStrategy::planTurn(const Call& call, const Sharers& sharers,
                                           size_t have) const {
  std::optional<Plan> best;
  Duration best_wait = Duration::max();
  const std::optional<size_t> usual = view_.rates.usualOutputTokens();
  for (const Slot& slot : slots_.slots()) {
    if (slot.call == nullptr || slot.call->attempt.outlasted_waiters ||
        !(slot.max_output_tokens || usual)) {
      continue;
    }
    const size_t shared = slot.content.match(*call.fingerprint, call.request->shareable);
    if (shared < have + call.min_shared) {
      continue;
    }
    const size_t tokens =
        std::min(slot.max_output_tokens.value_or(SIZE_MAX), usual.value_or(SIZE_MAX));
    const WarmerId led = slot.call->attempt.leads;
    const size_t line = led != 0 ? sharers.warmers.at(led).waiters.size() : 0;
    const Duration own_prefill =
        view_.rates.prefillTime(std::min(slot.cold_bytes, slot.content.length - shared));
    const Duration turn = view_.rates.decodeTime(tokens) + own_prefill;
    const Duration wait = turn * static_cast<int64_t>(line + 1);
    const Duration spared = view_.rates.prefillTime(shared - have);
    // Without a hold, the slots would compute the prefix in turn, so a call would wait for half.
    const Duration unheld = spared * static_cast<int64_t>(slots_.slots().size()) / 2;
    if (line < kMaxLine && turn < spared && wait < unheld && wait < best_wait) {
      // With no tight limit on its output, the end of the call ahead is a guess.
      const Duration timeout =
          std::max(slot.prefill_ends - view_.clock.now, Duration::zero()) + spared;
      best = {step::Follow{slot.call,
                           slot.max_output_tokens != tokens ? std::optional(timeout) : std::nullopt,
                           true},
              shared};
      best_wait = wait;
    }
  }
  return best;
}

std::optional<Plan> SlotStrategy::planPrewarm(const Call& call, const Sharers& sharers,
                                              size_t have) const {
  const auto adds_to = [&](size_t length, size_t covered) {
    return length >= std::max(covered, call.attempt.warmed_to) + call.min_shared;
  };
  // Waiting sharers need a file even if this call has a warm slot, unless one is on its way.
  const size_t filed = slots_.bestFile(*call.fingerprint, call.length()).length;
  const size_t shared = call.prompt().cutAt(sharers.waiter.common);
  if (copier_.inUse() && adds_to(shared, std::max(filed, sharers.warmer.common)) &&
      have < 2 * shared) {
    return Plan{step::Prewarm{}, shared};
  }
  if (adds_to(sharers.declared, have)) {
    return Plan{step::Prewarm{}, sharers.declared};
  }
  return std::nullopt;
}

bool SlotStrategy::isHeldElsewhere(const Call& call, size_t length) const {
  return std::ranges::any_of(slots_.slots(), [&](const Slot& slot) {
    return slot.content.match(*call.fingerprint, length) == length;
  });
}

std::optional<size_t> SlotStrategy::holds(const Fingerprint& prompt, size_t length) const {
  size_t held = slots_.bestFile(prompt, length).length;
  for (const Slot& slot : slots_.slots()) {
    held = std::max(held, slot.content.match(prompt, length));
  }
  return held;
}

Duration SlotStrategy::warmingTime(size_t length) const {
  for (const Slot& slot : slots_.slots()) {
    length += slot.cold_bytes;
  }
  return view_.rates.prefillTime(length);
}

Slot& SlotStrategy::occupy(Slots::Match place, std::shared_ptr<const Fingerprint> prompt,
                           size_t length) {
  const MonoTime prefill_ends =
      view_.clock.now + warmingTime(length - place.length) * 3 / 2 + kPrefillSlack;
  Slot& slot = slots_.slots()[place.index];
  const SlotContent& old = slot.content;
  const bool continued =
      old.prompt && place.length == old.prompt->length() && length > place.length;
  slot = {.content = {std::move(prompt), length, 0, continued, slots_.tick()},
          .busy = true,
          .cold_bytes = length - place.length,
          .prefill_ends = prefill_ends};
  return slot;
}

void SlotStrategy::vacate(Slot& slot, const Reply* reply) {
  // Of a request that never answered, only the part that was warm before is sure to be there.
  slot.content.length -= slot.cold_bytes;
  if (reply != nullptr && slot.cold_bytes == 0) {
    const journal::Usage& usage = reply->cost.usage;
    // The last token of an answer is never fed back.
    slot.content.tokens =
        usage.input_tokens ? *usage.input_tokens + usage.output_tokens.value_or(1) - 1 : 0;
  }
  slot = {.content = std::move(slot.content)};
}

std::optional<SlotCopy> SlotStrategy::onCallSent(Call& call) {
  copier_.review();
  const Slots::Match place =
      slots_.choose(call.fingerprint.get(), call.length(), 0).value_or(Slots::Match());
  size_t warm = place.length;
  if (call.length() >= call.min_shared) {
    const size_t served =
        view_.index.pathOf(*call.fingerprint).warmAfter(view_.endpoint, started_at_).length;
    if (served >= place.length + call.min_shared && !isHeldElsewhere(call, served)) {
      copier_.observeEvictionRegret();
      // The server restores an unpinned call's prompt from its own cache in RAM.
      warm = copier_.inUse() ? warm : served;
    }
  }
  std::optional<SlotCopy> rescue = copier_.rescue(place.index, place.length);
  Slot& slot = occupy(place, call.fingerprint, call.length());
  slot.call = &call;
  slot.max_output_tokens = call.request->scan.max_output_tokens;
  call.attempt.slot = place.index;
  call.attempt.expected_warm = call.request->scan.skips_cache ? 0 : warm;
  if (call.request->scan.sequences() > 1) {
    slots_.forgetIdle(); // The server gives the others whatever slots it likes.
  } else if (copier_.inUse()) {
    call.decision.rewrite.slot = place.index;
    call.decision.withdrawable = !call.gate.is_closed && !call.gate.was_withdrawn;
  }
  return rescue;
}

void SlotStrategy::onCallPrefilled(Call& call) {
  slots_.slots()[call.attempt.slot].cold_bytes = 0;
}

void SlotStrategy::onCallGone(Call& call, const Reply* reply) {
  vacate(slots_.slots()[call.attempt.slot], reply);
  if (reply != nullptr && call.decision.rewrite.slot &&
      call.attempt.expected_warm >= call.min_shared) {
    if (const std::optional<size_t> cached = cachedBytes(call, reply->cost.usage)) {
      copier_.observeLookup(*cached >= call.attempt.expected_warm / 4);
    }
  }
}

std::optional<SlotCopy> SlotStrategy::onPrewarmSent(Warmer& prewarm) {
  const std::shared_ptr<const Fingerprint>& prompt = prewarm.prompt().fingerprint();
  Slots::Match place = slots_.choose(prompt.get(), prewarm.length, 0).value_or(Slots::Match());
  kind::Prewarm& details = *prewarm.as<kind::Prewarm>();
  if (details.slot && !slots_.slots()[*details.slot].busy) {
    place = {*details.slot, slots_.slots()[*details.slot].content.match(*prompt, prewarm.length)};
  }
  std::optional<SlotCopy> rescue = copier_.rescue(place.index, place.length);
  occupy(place, prompt, prewarm.length).content.continued = false;
  details.slot = place.index;
  details.pins_slot = copier_.inUse();
  return rescue;
}

std::optional<SlotCopy> SlotStrategy::onPrewarmEnded(const Warmer& prewarm, const Reply* reply) {
  const kind::Prewarm& details = *prewarm.as<kind::Prewarm>();
  const size_t index = ensured(details.slot);
  Slot& slot = slots_.slots()[index];
  slot.cold_bytes = reply != nullptr ? 0 : slot.cold_bytes;
  vacate(slot, reply);
  const bool wanted = details.saw_sharer || prewarm.waiters.size() > 1;
  if (reply == nullptr || !details.pins_slot || !wanted) {
    return std::nullopt;
  }
  return copier_.spread(index, prewarm.waiters.size());
}

SlotCopy SlotStrategy::beginRestore(const Call& call) {
  const WarmStart start = warmStartOf(call);
  return copier_.restore(start.file.index, start.slot.value_or(Slots::Match()).index);
}

} // namespace warmgate::router
