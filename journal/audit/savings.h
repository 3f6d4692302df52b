#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "journal/audit/tally.h"

namespace warmgate::journal {

// Works out what waits at the gate saved, from reported counts alone: the tokens that a held call
// read from the cache, as far as its warmer's prompt reached, less those that the warmer itself
// found there. The two ends may be learned in either order.
class Savings {
public:
  struct Waiter {
    Tally* total = nullptr;
    Tally* group = nullptr; // Null if the report has no groups.
    std::optional<int64_t> cache_read_tokens;
    std::optional<config::Prices> prices;
  };

  // A warmer's id is a pre-warm's `warm_id` or a lead's `rid`.
  void onWarmerEnded(std::string_view id, const Usage& usage);
  void onWaiterEnded(std::string_view warmer_id, const Waiter& waiter);
  // Those whose warmer never told its usage have saved an unknown amount.
  void finish();

private:
  struct Reach {
    std::optional<int64_t> input_tokens;
    int64_t cached_tokens = 0;
  };

  static void credit(const Waiter& waiter, const Reach& warmer);

  ById<Reach> warmers_; // The latest.
  std::deque<std::string> oldest_first_;
  ById<std::vector<Waiter>> waiting_;
  size_t waiters_ = 0;
};

} // namespace warmgate::journal
