#pragma once

#include <map>
#include <span>

#include "journal/audit/report/tally.h"

namespace warmgate::journal {

// Counts cache hits. Engines leave out a count of no cached tokens, and also any count if they are
// told to. So calls without one stay uncounted until their engine gives a count, and then are
// misses.
class HitCounter {
public:
  // A call outside the report's period has no tallies, but may still show that its engine counts.
  void add(const ParsedRecord& call_ended, std::span<Tally* const> tallies);
  // It may have other flags now.
  void onRestart(std::string_view endpoint);

private:
  struct Uncounted {
    int64_t calls = 0;
    int64_t input_tokens = 0;
  };

  void countAsMisses(std::string_view endpoint);

  ById<std::map<Tally*, Uncounted>> uncounted_; // By endpoint.
};

} // namespace warmgate::journal
