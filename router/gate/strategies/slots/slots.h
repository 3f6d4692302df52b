#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "router/call/call.h"

namespace warmgate::router {

// The state that a llama.cpp slot, or a file saved from one, holds.
struct SlotContent {
  std::shared_ptr<const Fingerprint> prompt; // Null if empty or unknown.
  size_t length = 0;
  int64_t tokens = 0;     // As the engine counts them; 0 if unknown.
  bool continued = false; // A conversation that has come back once, and so is likely to again.
  uint64_t last_used = 0;

  // How much of a prompt's first `limit` bytes this holds.
  size_t match(const Fingerprint& other, size_t limit) const;
};

struct Slot {
  SlotContent content;
  bool busy = false;
  Call* call = nullptr;  // If a call is what keeps it busy.
  size_t cold_bytes = 0; // Still to be computed.
  MonoTime prefill_ends; // A generous estimate.
  std::optional<size_t> max_output_tokens;
};

struct SlotFile {
  SlotContent content;
  bool ready = false;
  bool shared_prefix = false; // As opposed to one evicted conversation.
  int transfers = 0;          // In progress; it cannot be reused meanwhile.
};

// What each slot and each file of one llama-server holds, and what it would cost to lose.
class Slots {
public:
  struct Match {
    size_t index = 0;
    size_t length = 0;
  };

  explicit Slots(size_t count);

  std::vector<Slot>& slots() { return slots_; }
  const std::vector<Slot>& slots() const { return slots_; }
  SlotFile& file(size_t index) { return files_[index]; }
  const SlotFile& file(size_t index) const { return files_[index]; }
  uint64_t tick() { return ++clock_; }

  bool anyIdle() const;
  // The idle slot where the prompt costs least: what it must compute, and what it destroys.
  // `restorable` is how much of it a file could put into any slot.
  std::optional<Match> choose(const Fingerprint* prompt, size_t length, size_t restorable) const;
  std::vector<size_t> idleByRisingValue() const;
  // What the slot holds beyond its first `kept` bytes, and no file does.
  size_t unsaved(size_t slot, size_t kept) const;

  Match bestFile(const Fingerprint& prompt, size_t length) const;
  // Takes the least recently used file for `content`, unless all are in use.
  std::optional<size_t> claimFile(const SlotContent& content, bool shared_prefix);
  void forgetIdle();

private:
  double loss(size_t slot, size_t kept) const;

  std::vector<Slot> slots_;
  std::vector<SlotFile> files_;
  uint64_t clock_ = 0; // Counts uses.
};

} // namespace warmgate::router
