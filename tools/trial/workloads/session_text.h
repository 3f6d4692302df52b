#pragma once

#include <map>

#include "tools/trial/workloads/session_file.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

// Writes the prompts of one playing of a session. Equal block ids give equal text, and so do the
// tools of any sessions that have equally many tokens of them.
class SessionText {
public:
  // Playings with the same `salt` share their blocks, as sub-agents and their parent do.
  SessionText(const RecordedSession& session, uint64_t seed, uint64_t salt, double token_scale)
      : session_(session), seed_(seed), salt_(salt), token_scale_(token_scale) {}

  // Fills in the prompt, its messages and the length of the answer. Turns must come in order.
  void write(size_t turn, Offer& offer);

private:
  const RecordedSession& session_;
  uint64_t seed_;
  uint64_t salt_;
  double token_scale_;
  uint64_t unseen_from_ = 0; // Ids rise as they first appear.
  // The blocks that begin a message, by id, so that every later prompt is cut in the same places.
  std::map<uint64_t, std::string_view> roles_;
};

} // namespace warmgate::trial
