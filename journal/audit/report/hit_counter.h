#pragma once

#include <map>
#include <span>

#include "journal/audit/report/tally.h"

namespace warmgate::journal {

// Counts cache hits. An engine omits the count of cached tokens both when it is zero and when
// reporting is off. So calls without a count stay uncounted until their engine reports one, which
// shows that they were misses.
class HitCounter {
public:
  // A call outside the report's period has no tallies, but may still show that its engine counts.
  void add(const ParsedRecord& call_ended, std::span<Tally* const> tallies);
  // Forgets the engine's uncounted calls, since it may have restarted with other flags.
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
