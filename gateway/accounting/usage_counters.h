#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "journal/format/records.h"

namespace warmgate::gateway {

// What one key or one route has used in this run. It is thread-safe.
struct UsageCounters {
  using Count = std::atomic<uint64_t>;

  void addCall(const journal::CallEnded& call, int64_t cost_nanos) {
    add(calls[static_cast<size_t>(journal::terminalOf(call.reason))], 1);
    add(at_fallback, call.fallback ? 1 : 0);
    add(usd_nanos, cost_nanos);
    const journal::Usage& usage = call.cost.usage;
    add(input_tokens, usage.input_tokens.value_or(0));
    add(output_tokens, usage.output_tokens.value_or(0));
    const journal::Usage& prompt = call.promptUsage();
    if (prompt.cache_read_tokens || call.implied_miss) {
      add(counted_input_tokens, prompt.input_tokens.value_or(0));
      add(hit_tokens, prompt.cache_read_tokens.value_or(0));
    }
  }
  void addPrewarm(int64_t cost_nanos) { add(usd_nanos, cost_nanos); }

  uint64_t allCalls() const {
    uint64_t all = 0;
    for (const Count& count : calls) {
      all += count;
    }
    return all;
  }

  std::array<Count, journal::kTerminalCount> calls{};
  Count at_fallback{0};
  Count input_tokens{0};
  Count output_tokens{0};
  Count counted_input_tokens{0}; // Of the calls whose cached tokens are known.
  Count hit_tokens{0};
  Count usd_nanos{0}; // With the pre-warms'.

private:
  static void add(Count& count, int64_t more) {
    if (more > 0) {
      count.fetch_add(more, std::memory_order_relaxed);
    }
  }
};

} // namespace warmgate::gateway
