#include "tools/trial/agent_tally.h"

#include <algorithm>

namespace warmgate::trial {

void AgentTally::add(const Record& record) {
  if (record.session.empty()) {
    return;
  }
  if (record.outcome == Outcome::Completed) {
    turn_ends_.push_back(record.end);
  }
  const auto began = began_.try_emplace(record.session, record.scheduled_start).first;
  if (record.ends_session) {
    if (!record.warmup) {
      session_s_.push_back(toSeconds(record.end - began->second));
    }
    began_.erase(began);
  }
}

double AgentTally::turnsPerSecond(const Tally& measured) const {
  if (measured.last_start <= measured.first_start) {
    return 0;
  }
  const auto turns = std::ranges::count_if(turn_ends_, [&](Duration end) {
    return end > measured.first_start && end <= measured.last_start;
  });
  return static_cast<double>(turns) / toSeconds(measured.last_start - measured.first_start);
}

} // namespace warmgate::trial
