#pragma once

#include <map>

#include "tools/trial/tally.h"

namespace warmgate::trial {

// What the turns of closed-loop agents add up to, beyond what any calls do.
class AgentTally {
public:
  // The warm-up's records too, since a session may begin there.
  void add(const Record& record);

  bool empty() const { return turn_ends_.empty(); }
  // From the first measured offer to the last, so that the drain at the end does not count.
  double turnsPerSecond(const Tally& measured) const;
  // Of those that ended while measured, from their first offer to their last answer.
  const std::vector<double>& sessionSeconds() const { return session_s_; }
  size_t unfinishedSessions() const { return began_.size(); }

private:
  std::vector<Duration> turn_ends_;
  std::map<std::string, Duration> began_;
  std::vector<double> session_s_;
};

} // namespace warmgate::trial
