#include <set>

#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using journal::Ending;
using journal::Verdict;
using journal::WarmerKind;

// A prefill of 2,000 tokens takes a second.
const Reply kPrefilled{.cost = {{2000, 1}}, .prefill = {2000, 1s}};

class LlamaCppTest : public Scenario {
protected:
  void startServer(size_t slots, bool saves_slots = true) {
    start({.engine = config::EngineKind::LlamaCpp, .slots = slots, .saves_slots = saves_slots});
  }

  std::vector<CallId> burst(size_t size, char letter = 's') {
    std::vector<CallId> calls;
    while (calls.size() < size) {
      calls.push_back(sharer(kStreamed, letter));
    }
    return calls;
  }

  // Runs the one copy that has been ordered. Each transfer takes `took`, or fails without it.
  SlotCopy runCopy(std::optional<Duration> took = 1ms) {
    const auto ordered = take<effect::StartCopy>();
    EXPECT_EQ(ordered.size(), 1U);
    SlotCopy copy = router_->beginCopy(0, ordered.at(0).warmer);
    if (copy.save) {
      copy.save->took = took;
    }
    for (SlotCopy::Target& target : copy.targets) {
      target.restore.took = took;
    }
    router_->endCopy(0, ordered[0].warmer, copy);
    deliver();
    return copy;
  }

  SlotCopy prewarmAndCopy(std::optional<Duration> took = 1ms) {
    beginPrewarm();
    endPrewarm(Ending::Answered, kPrefilled);
    return runCopy(took);
  }

  // Sends the calls on their way, and gives their slots.
  std::set<size_t> complete(const std::vector<CallId>& calls) {
    std::set<size_t> slots;
    for (const CallId call : calls) {
      EXPECT_TRUE(isSent(call)) << "call " << call;
      slots.insert(slotOf(call));
      finish(call);
    }
    return slots;
  }

  size_t slotOf(CallId call) const { return decision(call).rewrite.slot.value_or(SIZE_MAX); }
};

std::set<size_t> targetsOf(const SlotCopy& copy) {
  std::set<size_t> slots;
  for (const SlotCopy::Target& target : copy.targets) {
    slots.insert(target.restore.slot);
  }
  return slots;
}

TEST_F(LlamaCppTest, ASharerRegroupsACallThatIsStillInPrefill) {
  startServer(4);
  const CallId first = sharer();
  const Decision attempt = decision(first);
  EXPECT_TRUE(isSent(first) && attempt.withdrawable);
  std::vector<CallId> calls = burst(3);
  EXPECT_TRUE(waits(first));
  EXPECT_EQ(router_->answered(first, attempt.generation).action, Decision::Action::Wait);
  EXPECT_EQ(router_->load().running, 0U);

  EXPECT_EQ(beginPrewarm().rewrite.slot, attempt.rewrite.slot);
  endPrewarm(Ending::Answered, kPrefilled);
  EXPECT_TRUE(waits(first));
  EXPECT_EQ(runCopy().targets.size(), 3U);
  EXPECT_EQ(holds(first).at(0).warmer, WarmerKind::Prewarm);
  EXPECT_EQ(holds(first).at(1).warmer, WarmerKind::Copy);
  EXPECT_GT(decision(first).generation, attempt.generation);
  EXPECT_FALSE(decision(first).withdrawable);
  calls.push_back(first);
  EXPECT_EQ(complete(calls), (std::set<size_t>{0, 1, 2, 3}));
}

TEST_F(LlamaCppTest, ACallWhoseClientHasSeenSomethingIsNotWithdrawn) {
  startServer(4);
  const CallId generating = sharer(kStreamed, 'a');
  answer(generating);
  const CallId failing = sharer(kStreamed, 'b');
  router_->committed(failing, decision(failing).generation);
  sharer(kStreamed, 'a');
  sharer(kStreamed, 'b');
  EXPECT_TRUE(isSent(generating) && isSent(failing));
}

TEST_F(LlamaCppTest, RestoresAtMostOneSlotForEachWaiter) {
  startServer(8);
  const std::vector<CallId> calls = burst(3);
  const SlotCopy copy = prewarmAndCopy();
  std::set<size_t> warm = targetsOf(copy);
  EXPECT_EQ(warm.size(), 2U);
  warm.insert(copy.save.value_or(SlotTransfer()).slot);
  EXPECT_EQ(complete(calls), warm);
}

TEST_F(LlamaCppTest, RestoresOnlyIntoIdleSlots) {
  startServer(4);
  const CallId busy = sharer(kStreamed, 'a');
  burst(8);
  const std::set<size_t> targets = targetsOf(prewarmAndCopy());
  EXPECT_EQ(targets.size(), 2U);
  EXPECT_FALSE(targets.contains(slotOf(busy)));
  EXPECT_EQ(router_->load().running, 4U);
}

TEST_F(LlamaCppTest, RestoresIntoTheLeastValuableSlotFirst) {
  startServer(4);
  const std::vector<CallId> chats = {
      arrive(ask(std::string(30'000, 'a'), "q")), arrive(ask(std::string(20'000, 'b'), "q")),
      arrive(ask(std::string(2000, 'c'), "q")), arrive(ask(std::string(600, 'd'), "q"))};
  complete(chats);
  burst(2);
  const SlotCopy copy = prewarmAndCopy();
  EXPECT_EQ(copy.save.value_or(SlotTransfer()).slot, slotOf(chats[3]));
  EXPECT_EQ(targetsOf(copy), std::set{slotOf(chats[2])});
}

TEST_F(LlamaCppTest, ALateSharerIsRestoredFromTheFile) {
  startServer(4);
  burst(2);
  const SlotCopy spread = prewarmAndCopy();
  const CallId late = sharer();
  EXPECT_TRUE(waits(late));
  const SlotCopy copy = runCopy();
  EXPECT_FALSE(copy.save);
  EXPECT_EQ(copy.targets.at(0).restore.file, spread.targets.at(0).restore.file);
  EXPECT_EQ(complete({late}), targetsOf(copy));
}

TEST_F(LlamaCppTest, ASlotThatTurnsWarmDoesNotStartASecondPrewarm) {
  startServer(4);
  const CallId generating = sharer(kStreamed);
  answer(generating);
  burst(2);
  beginPrewarm();
  finish(generating);
  EXPECT_TRUE(isSent(sharer(kStreamed)));
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
}

TEST_F(LlamaCppTest, CopiesOnlyWhileThatIsCheaperThanPrefill) {
  startServer(4);
  const std::vector<CallId> calls = burst(2);
  prewarmAndCopy(2s);
  EXPECT_NE(advice_.find("takes longer"), std::string::npos) << advice_;
  complete(calls);
  complete(burst(4, 't'));
  EXPECT_TRUE(take<effect::StartCopy>().empty());
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());

  pass(11min);
  burst(2, 'u');
  EXPECT_EQ(prewarmAndCopy(2s).targets.size(), 1U) << "an old verdict is put to the test";
  EXPECT_EQ(take<effect::Advise>().size(), 1U);
}

TEST_F(LlamaCppTest, NoCallFailsBecauseItsCopyDid) {
  startServer(4);
  const std::vector<CallId> calls = burst(4);
  prewarmAndCopy(std::nullopt);
  prewarmAndCopy(std::nullopt);
  EXPECT_EQ(holds(calls[1]).back().ended, Ending::Refused);
  EXPECT_EQ(complete(calls).size(), 4U);
  EXPECT_EQ(router_->load().counters.restore_fallbacks, 6U);
}

TEST_F(LlamaCppTest, FileNamesAreBounded) {
  startServer(2);
  std::set<size_t> files;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    const std::vector<CallId> calls = burst(2, letter);
    files.insert(prewarmAndCopy().targets.at(0).restore.file);
    complete(calls);
  }
  EXPECT_EQ(files, (std::set<size_t>{0, 1, 2, 3}));
}

TEST_F(LlamaCppTest, WithoutASavePathShortAnswersTakeTurnsAndTheFlagIsNamedOnce) {
  startServer(4, false);
  const std::string brief = R"("max_tokens":4,)";
  const CallId first = sharer(brief);
  const CallId second = sharer(brief);
  EXPECT_FALSE(decision(first).rewrite.slot);
  answer(first);
  EXPECT_TRUE(waits(second));
  finish(first);
  complete({second});

  sharer(R"("max_tokens":4000,)", 't');
  EXPECT_EQ(decision(sharer(brief, 't')).gate, Verdict::NoGain);
  EXPECT_EQ(take<effect::Advise>().size(), 1U);
  EXPECT_NE(advice_.find("--slot-save-path"), std::string::npos) << advice_;
}

TEST_F(LlamaCppTest, SlotsThatForgetTurnCopiesOff) {
  startServer(4);
  const std::vector<CallId> calls = burst(4);
  prewarmAndCopy();
  const Reply miss{.cost = {{2000, 1, 0}}};
  for (const CallId call : calls) {
    finish(call, {.reply = &miss});
  }
  EXPECT_EQ(take<effect::Advise>().size(), 1U);
  EXPECT_NE(advice_.find("--no-kv-unified"), std::string::npos) << advice_;
  const CallId unpinned = sharer();
  EXPECT_FALSE(decision(unpinned).rewrite.slot);
  finish(unpinned);
  pass(std::chrono::minutes(10));
  EXPECT_TRUE(decision(sharer()).rewrite.slot);
}

TEST_F(LlamaCppTest, CallsThatSwitchTheCacheOffAreNotHeldAndTheirMissesProveNothing) {
  startServer(4);
  const Reply miss{.cost = {{2000, 1, 0}}};
  for (int i = 0; i < 4; ++i) {
    const CallId call = sharer(R"("cache_prompt":false,)");
    EXPECT_EQ(decision(call).gate, journal::Verdict::Off);
    finish(call, {.reply = &miss});
  }
  EXPECT_EQ(advice_, "");
}

} // namespace
} // namespace warmgate::router
