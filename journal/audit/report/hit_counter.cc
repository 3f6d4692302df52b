#include "journal/audit/report/hit_counter.h"

namespace warmgate::journal {
namespace {

constexpr size_t kMaxEndpoints = 4096;

} // namespace

void HitCounter::add(const ParsedRecord& call_ended, std::span<Tally* const> tallies) {
  const Field usage =
      call_ended["prefill_usage"] ? call_ended["prefill_usage"] : call_ended["usage"];
  const std::optional<int64_t> input = amountOf(usage["input_tokens"]);
  const std::string_view api = call_ended["api"].text();
  if (!input || api == "other") {
    return;
  }
  const std::string_view endpoint = call_ended["endpoint"].text();
  const std::optional<int64_t> cached =
      call_ended["implied_miss"].isTrue() ? 0 : amountOf(usage["cache_read_tokens"]);
  // Engines give a count in Responses whatever their flags.
  if (cached && api != "responses") {
    countAsMisses(endpoint);
  }
  for (Tally* tally : tallies) {
    CacheHits& hits = tally->cache;
    if (cached) {
      ++hits.calls;
      addTo(hits.input_tokens, input);
      hits.hit_calls += *cached > 0 ? 1 : 0;
      addTo(hits.hit_tokens, cached);
      continue;
    }
    ++hits.uncounted_calls;
    if (uncounted_.size() < kMaxEndpoints || uncounted_.contains(endpoint)) {
      Uncounted& uncounted = uncounted_[std::string(endpoint)][tally];
      ++uncounted.calls;
      addTo(uncounted.input_tokens, input);
    }
  }
}

void HitCounter::countAsMisses(std::string_view endpoint) {
  const auto found = uncounted_.find(endpoint);
  if (found == uncounted_.end()) {
    return;
  }
  for (const auto& [tally, misses] : found->second) {
    tally->cache.uncounted_calls -= misses.calls;
    tally->cache.calls += misses.calls;
    addTo(tally->cache.input_tokens, misses.input_tokens);
  }
  uncounted_.erase(found);
}

void HitCounter::onRestart(std::string_view endpoint) {
  uncounted_.erase(std::string(endpoint));
}

} // namespace warmgate::journal
