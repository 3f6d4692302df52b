#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "journal/audit/report/grouping.h"
#include "journal/audit/report/histogram.h"
#include "journal/audit/report/price_list.h"

namespace warmgate::journal {

// A map keyed by a word from the journal. Once it is full, new words are counted under `kOther`.
template <typename T>
using ByWord = std::map<std::string, T, std::less<>>;

template <typename T>
T& slotOf(ByWord<T>& map, std::string_view word, size_t most = 64) {
  const auto found = map.find(word);
  return found != map.end() ? found->second : map[std::string(map.size() < most ? word : kOther)];
}

// What one request to an endpoint used and cost.
struct Expense {
  Expense(Cost reported, std::optional<Usage> estimated, std::string_view model,
          const Tariffs& tariffs);

  Cost cost;
  std::optional<Usage> estimated_usage;
  std::optional<Micros> price;
  bool is_unpriced = false; // It has usage, and a price is missing.
};

struct TokenSums {
  void add(const Usage& usage);

  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  int64_t cache_read_tokens = 0;
  int64_t cache_write_tokens = 0;
};

// The sums of some expenses. An estimate and a bill are never added up.
struct Spending {
  void add(const Expense& expense);

  TokenSums reported;
  TokenSums estimated_beyond;  // What estimates add to those.
  int64_t computed_tokens = 0; // Of the prompts, estimates included.
  // The rest count requests, unless they are money.
  int64_t usage_estimated = 0;
  Micros estimate = 0;
  int64_t estimated = 0;
  int64_t billed_usd_micros = 0;
  int64_t billed = 0;
  int64_t unpriced = 0; // Neither of the above: the usage is known, but no price.
  int64_t unknown = 0;  // Neither of the above: the usage is not known.
};

// Calls with a count of prompt tokens, by whether their cached tokens are known.
struct CacheHits {
  int64_t calls = 0;
  int64_t input_tokens = 0;
  int64_t hit_calls = 0;
  int64_t hit_tokens = 0;
  int64_t uncounted_calls = 0;
};

// The sums over a group of calls and pre-warms.
struct Tally {
  struct Wait {
    int64_t calls = 0;
    int64_t total_us = 0;
  };

  void addCall(const ParsedRecord& ended, const Expense& expense);
  void addSaving(const ParsedRecord& saving);
  int64_t withoutCost() const {
    return call_spending.unpriced + call_spending.unknown + prewarm_spending.unpriced +
           prewarm_spending.unknown;
  }
  // The held calls that may have saved more than is counted for them.
  int64_t unknownSavings() const { return std::max<int64_t>(held_calls - known_savings, 0); }

  int64_t calls = 0;
  int64_t at_fallback = 0;
  ByWord<int64_t> terminals;
  ByWord<int64_t> reasons;
  ByWord<int64_t> verdicts;
  ByWord<Wait> waits;
  Histogram total_us; // These three are of calls that ended `ok`.
  Histogram ttft_us;
  Histogram tpot_us;
  Spending call_spending;
  CacheHits cache;

  int64_t prewarms = 0;
  ByWord<int64_t> prewarm_causes;
  ByWord<int64_t> prewarm_endings;
  Spending prewarm_spending;

  int64_t held_calls = 0;
  int64_t known_savings = 0;
  int64_t priced_savings = 0;
  int64_t saved_tokens = 0;
  Micros saved_estimate = 0;
};

} // namespace warmgate::journal
