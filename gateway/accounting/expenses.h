#pragma once

#include <mutex>

#include "journal/pricing.h"

namespace warmgate::gateway {

// This run's estimated costs, misses and unreported tokens, summed as a report of its journal would
// sum them. It is thread-safe.
class Expenses {
public:
  struct Totals {
    journal::Usage unreported; // What estimates add to the calls' reported tokens.
    journal::Micros calls = 0;
    journal::Micros prewarms = 0;
    int64_t prewarm_computed_tokens = 0;
    std::array<uint64_t, journal::kMissCauses.size()> missed_tokens{};
    std::array<journal::Micros, journal::kMissCauses.size()> missed_usd{};
  };

  void addCall(const journal::CallEnded& call, const config::Endpoint& endpoint);
  void addPrewarm(const journal::Cost& cost, const std::optional<journal::Usage>& estimated,
                  std::string_view model, const config::Endpoint& endpoint);
  Totals totals() const;

private:
  void addMiss(const journal::Miss& miss, const journal::CallEnded& call,
               const config::Endpoint& endpoint);

  mutable std::mutex mutex_;
  Totals totals_;
};

} // namespace warmgate::gateway
