#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "journal/audit/histogram.h"
#include "journal/audit/price_list.h"

namespace warmgate::journal {

// By a code or some other word of the journal's. Past a bound, new words count as `kOther`.
template <typename T>
using ByWord = std::map<std::string, T, std::less<>>;
constexpr std::string_view kOther = "(other)";

template <typename T>
T& slotOf(ByWord<T>& map, std::string_view word, size_t most = 64) {
  const auto found = map.find(word);
  return found != map.end() ? found->second : map[std::string(map.size() < most ? word : kOther)];
}

// What some requests to endpoints used and cost. An estimate and a bill are never added up.
struct Spending {
  void add(const Cost& cost, const std::optional<config::Prices>& prices);

  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  int64_t cache_read_tokens = 0;
  int64_t cache_write_tokens = 0;
  // The rest count requests, unless they are money.
  Micros estimate = 0;
  int64_t estimated = 0;
  int64_t billed_usd_micros = 0;
  int64_t billed = 0;
  int64_t unpriced = 0; // Neither of the above: the usage is known, but no price.
  int64_t unknown = 0;  // Neither of the above: the usage is not known.
};

// The sums over a group of calls and pre-warms.
struct Tally {
  struct Wait {
    int64_t calls = 0;
    int64_t total_us = 0;
  };

  void addCall(const ParsedRecord& ended, const Cost& cost,
               const std::optional<config::Prices>& prices);
  void addPrewarmCost(Field sent, const std::optional<config::Prices>& prices);

  int64_t calls = 0;
  ByWord<int64_t> terminals;
  ByWord<int64_t> reasons;
  ByWord<int64_t> verdicts;
  ByWord<Wait> waits;
  Histogram total_us; // These three are of calls that ended `ok`.
  Histogram ttft_us;
  Histogram tpot_us;
  Spending call_spending;
  // Of the calls whose endpoint said how much it had cached.
  int64_t cache_reporting_calls = 0;
  int64_t cache_reporting_input_tokens = 0;
  int64_t cache_hit_calls = 0;

  int64_t prewarms = 0;
  ByWord<int64_t> prewarm_causes;
  ByWord<int64_t> prewarm_endings;
  Spending prewarm_spending;

  // What held calls read from the cache that their warmers had put there.
  int64_t saved_tokens = 0;
  Micros saved_estimate = 0;
  int64_t priced_savings = 0;
  int64_t unknown_savings = 0; // Answered waits for which a count is missing.
};

} // namespace warmgate::journal
