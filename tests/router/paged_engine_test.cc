#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::EngineKind;
using journal::Verdict;

class AutoGateTest : public Scenario {
protected:
  // Two cold calls with a new prefix. Gives the second's verdict.
  std::optional<Verdict> burst(bool second_hits) {
    const CallId first = sharer(kStreamed, ++letter_);
    const CallId second = sharer(kStreamed, letter_);
    const std::optional<Verdict> verdict = decision(second).gate;
    pass(1s);
    finish(first);
    const Reply reply{.cost = {{kShared / 4, 1, second_hits ? kShared / 4 : 0}}};
    finish(second, {.reply = &reply});
    return verdict;
  }

private:
  char letter_ = 'a';
};

TEST_F(AutoGateTest, StandsOpenAtVllmUntilSharersAreSeenToMiss) {
  start({.engine = EngineKind::Vllm});
  for (const bool hit : {true, true, true, true, false, false, false}) {
    EXPECT_EQ(burst(hit), Verdict::NoGain);
  }
  EXPECT_EQ(burst(true), Verdict::Held);
}

TEST_F(AutoGateTest, OpensWhereHeldCallsMissAndTriesAgainLater) {
  start({.engine = EngineKind::Sglang});
  for (const bool hit : {false, false, false}) {
    EXPECT_EQ(burst(hit), Verdict::Held);
  }
  EXPECT_EQ(burst(false), Verdict::NoGain);
  pass(1min);
  EXPECT_EQ(burst(false), Verdict::NoGain); // A trial was due.
  EXPECT_EQ(burst(true), Verdict::Held);
}

} // namespace
} // namespace warmgate::router
