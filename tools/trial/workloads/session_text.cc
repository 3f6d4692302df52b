#include "tools/trial/workloads/session_text.h"

#include <algorithm>
#include <cmath>

#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/random.h"

namespace warmgate::trial {
namespace {

uint64_t mix(uint64_t one, uint64_t other) {
  return Random(Random(one).next() ^ other).next();
}

} // namespace

void SessionText::write(size_t turn, Offer& offer) {
  const auto scaled = [this](size_t tokens) {
    return static_cast<size_t>(std::llround(static_cast<double>(tokens) * token_scale_));
  };
  const size_t tool_blocks = session_.tool_tokens / kSessionBlockTokens;
  const size_t system_blocks =
      (session_.tool_tokens + session_.system_tokens) / kSessionBlockTokens;
  // What is new is the last answer, and then what the user or a tool said to it.
  const size_t answer_blocks =
      turn == 0 ? 0 : 1 + session_.turns[turn - 1].output_tokens / kSessionBlockTokens;
  const uint64_t new_from = unseen_from_;
  size_t new_blocks = 0;
  std::vector<Passage> passages;
  offer.messages = {{system_blocks > 0 ? "system" : "user", 0}};
  for (const RecordedSession::Run& run : session_.turns[turn].prompt) {
    for (uint64_t id = run.first; id < run.first + run.blocks; ++id) {
      const size_t place = passages.size();
      if (id >= new_from && place >= system_blocks) {
        if (place == system_blocks || new_blocks == answer_blocks) {
          roles_[id] = "user";
        } else if (new_blocks == 0) {
          roles_[id] = "assistant";
        }
        ++new_blocks;
      }
      const size_t start = scaled(place * kSessionBlockTokens);
      if (const auto role = roles_.find(id); role != roles_.end() && place > 0) {
        offer.messages.push_back({role->second, start * kBytesPerToken});
      }
      passages.push_back(
          {place < tool_blocks ? mix(mix(seed_, session_.tool_tokens), place) : mix(salt_, id),
           scaled((place + 1) * kSessionBlockTokens) - start});
    }
    unseen_from_ = std::max(unseen_from_, run.first + run.blocks);
  }
  if (passages.empty()) {
    passages.push_back({salt_, 1}); // It was shorter than a block.
  }
  offer.prompt = writePrompt(passages);
  offer.output_tokens = std::max<size_t>(scaled(session_.turns[turn].output_tokens), 1);
}

} // namespace warmgate::trial
