#include "router/gate/strategies/slots/slots.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {
namespace {

constexpr size_t kFilesPerSlot = 2;
constexpr size_t kMaxFiles = 64;
// Bringing a byte back from a file, as a share of computing it. It only ranks slots.
constexpr double kRestoreCost = 0.1;
// The chance that a prompt seen once is continued.
constexpr double kFirstTurnReturns = 0.5;

} // namespace

size_t SlotContent::match(const Fingerprint& other, size_t limit) const {
  return prompt ? std::min({prompt->commonLength(other), length, limit}) : 0;
}

Slots::Slots(size_t count) : slots_(count), files_(std::min(kFilesPerSlot * count, kMaxFiles)) {}

bool Slots::anyIdle() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return !slot.busy; });
}

size_t Slots::unsaved(size_t slot, size_t kept) const {
  const SlotContent& content = slots_[slot].content;
  if (!content.prompt) {
    return 0;
  }
  return content.length - std::max(kept, bestFile(*content.prompt, content.length).length);
}

double Slots::loss(size_t slot, size_t kept) const {
  const SlotContent& content = slots_[slot].content;
  const double bytes = kRestoreCost * static_cast<double>(content.length - kept) +
                       (1 - kRestoreCost) * static_cast<double>(unsaved(slot, kept));
  // The content's value halves with every two uses per slot since it was last used.
  const double age =
      static_cast<double>(clock_ - content.last_used) / static_cast<double>(2 * slots_.size());
  return bytes * (content.continued ? 1 : kFirstTurnReturns) * std::exp2(-age);
}

std::optional<Slots::Match> Slots::choose(const Fingerprint* prompt, size_t length,
                                          size_t restorable) const {
  std::optional<Match> best;
  double best_gain = 0;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].busy) {
      continue;
    }
    const size_t kept = prompt != nullptr ? slots_[i].content.match(*prompt, length) : 0;
    const double spared =
        std::max(static_cast<double>(kept), (1 - kRestoreCost) * static_cast<double>(restorable));
    const double gain = spared - loss(i, kept);
    if (!best || gain > best_gain) {
      best = {i, kept};
      best_gain = gain;
    }
  }
  return best;
}

std::vector<size_t> Slots::idleByRisingValue() const {
  std::vector<size_t> idle;
  std::vector<double> values(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].busy) {
      idle.push_back(i);
      values[i] = loss(i, 0);
    }
  }
  std::ranges::stable_sort(idle, {}, [&](size_t slot) { return values[slot]; });
  return idle;
}

Slots::Match Slots::bestFile(const Fingerprint& prompt, size_t length) const {
  Match best;
  for (size_t i = 0; i < files_.size(); ++i) {
    const SlotContent& content = files_[i].content;
    const size_t matched = files_[i].ready ? content.match(prompt, length) : 0;
    // Of two that match alike, the shorter is quicker to restore.
    if (matched > best.length ||
        (matched == best.length && content.length < files_[best.index].content.length)) {
      best = {i, matched};
    }
  }
  return best;
}

std::optional<size_t> Slots::claimFile(const SlotContent& content, bool shared_prefix) {
  const auto rank = [](const SlotFile& file) {
    return std::pair(file.transfers > 0, file.ready ? file.content.last_used : 0);
  };
  const auto file = std::ranges::min_element(files_, {}, rank);
  if (file->transfers > 0) {
    return std::nullopt;
  }
  *file = {.content = content, .shared_prefix = shared_prefix, .transfers = 1};
  file->content.last_used = tick();
  return file - files_.begin();
}

void Slots::forgetIdle() {
  for (Slot& slot : slots_) {
    if (!slot.busy) {
      slot.content = {};
    }
  }
}

} // namespace warmgate::router
