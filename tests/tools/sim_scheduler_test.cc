#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "tools/sim/engine/scheduler.h"
#include "tools/sim/server/fault_picker.h"

namespace warmgate::sim {
namespace {

using namespace std::chrono_literals;

// `shared` tokens that count up from `family`, then `own` tokens that are all `tail`.
Job job(Token family, size_t shared, Token tail = 0, size_t own = 0, size_t output_tokens = 1) {
  std::vector<Token> prompt(shared);
  std::iota(prompt.begin(), prompt.end(), family * 100'000);
  prompt.resize(shared + own, tail);
  return {.prompt = prompt, .output_tokens = output_tokens};
}

struct Answer {
  std::vector<Token> tokens;
  std::vector<Duration> times;
  size_t cached_tokens = 0;
};

class SchedulerTest : public testing::Test {
protected:
  Scheduler& scheduler() { return scheduler_ ? *scheduler_ : scheduler_.emplace(options_); }
  JobId submit(Job given) { return scheduler().submit(std::move(given), now_).value(); }

  void step() {
    now_ = std::max(now_, scheduler().nextDue().value());
    for (const Output& output : scheduler().advance(now_)) {
      Answer& answer = answers_[output.job];
      answer.tokens.push_back(output.token);
      answer.times.push_back(now_.time_since_epoch());
      answer.cached_tokens = output.cache.read;
    }
  }

  void finish() {
    while (scheduler().nextDue()) {
      step();
    }
  }

  Answer run(Job given) {
    const JobId id = submit(std::move(given));
    finish();
    return answers_[id];
  }

  // Eight jobs that share 1,000 tokens and have 10 of their own.
  uint64_t computedByBurst() {
    for (Token i = 0; i < 8; ++i) {
      submit(job(1, 1000, i, 10));
    }
    finish();
    return scheduler().counters().prompt_tokens_computed;
  }

  // A prompt token takes 1 ms.
  Options options_{.cache_tokens = 100'000,
                   .block_tokens = 10,
                   .chunk_tokens = 100,
                   .prefill_rate = 1000,
                   .step_time = 10ms,
                   .decode_time = 2ms};
  std::optional<Scheduler> scheduler_;
  MonoTime now_;
  std::map<JobId, Answer> answers_;
};

TEST_F(SchedulerTest, PrefillTakesTimeForUncachedTokensOnly) {
  EXPECT_EQ(run(job(1, 250)).times.at(0), 250ms + 3 * 10ms);
  const Answer warm = run(job(1, 250, 7, 5));
  EXPECT_EQ(warm.cached_tokens, 250U);
  EXPECT_EQ(warm.times.at(0), 280ms + 5ms + 10ms);
  EXPECT_EQ(scheduler().counters().prompt_tokens_computed, 255U);
  EXPECT_EQ(scheduler().counters().prompt_tokens_cached, 250U);
}

TEST_F(SchedulerTest, OnlyWholeBlocksBeforeTheLastTokenHit) {
  run(job(1, 50));
  EXPECT_EQ(run(job(1, 50)).cached_tokens, 40U);
  EXPECT_EQ(run(job(1, 39, 7, 20)).cached_tokens, 30U);
}

TEST_F(SchedulerTest, ABlockHitsOnlyAfterTheSameTokensAndSalt) {
  run(job(1, 10, 7, 30));
  run(job(2, 11));
  EXPECT_EQ(run(job(2, 10, 7, 30)).cached_tokens, 10U);
  Job salted = job(1, 10, 7, 30);
  salted.salt = 5;
  EXPECT_EQ(run(salted).cached_tokens, 0U);
}

TEST_F(SchedulerTest, AnAnswerIsCachedForTheNextTurn) {
  Job next_turn = job(1, 15, 0, 0, 20);
  const Answer answer = run(next_turn);
  next_turn.prompt.insert(next_turn.prompt.end(), answer.tokens.begin(), answer.tokens.end());
  EXPECT_EQ(run(next_turn).cached_tokens, 30U);
}

TEST_F(SchedulerTest, EvictsTheTailOfTheLeastRecentlyUsedPrompt) {
  options_.cache_tokens = 100;
  run(job(1, 41));
  run(job(2, 41));
  run(job(1, 41));
  run(job(3, 31)); // Two blocks were free, and it needs four.
  EXPECT_EQ(run(job(1, 41)).cached_tokens, 40U);
  EXPECT_EQ(run(job(2, 41)).cached_tokens, 20U);
}

TEST_F(SchedulerTest, ABurstComputesItsPrefixOnceIfSharedWhenScheduled) {
  options_.share = Share::Scheduled;
  EXPECT_EQ(computedByBurst(), 1000U + 8 * 10);
}

TEST_F(SchedulerTest, ABurstComputesItsPrefixEachTimeIfSharedWhenPrefilled) {
  EXPECT_EQ(computedByBurst(), 8U * 1010);
  EXPECT_EQ(run(job(1, 1000, 9, 10)).cached_tokens, 1000U);
}

TEST_F(SchedulerTest, VllmSharesWhenScheduled) {
  options_.engine = EngineKind::Vllm;
  EXPECT_EQ(computedByBurst(), 1000U + 8 * 10);
}

TEST_F(SchedulerTest, SglangRepeatsOnlyWhatSharesAStep) {
  options_.engine = EngineKind::Sglang;
  options_.chunk_tokens = 3030;
  EXPECT_EQ(computedByBurst(), 3 * 1010U + 5 * 10);
}

TEST_F(SchedulerTest, AGivenShareOverridesTheEngines) {
  options_.engine = EngineKind::Vllm;
  options_.share = Share::Prefilled;
  EXPECT_EQ(computedByBurst(), 8U * 1010);
}

TEST_F(SchedulerTest, ABlockThatJobsShareIsHeldOnceAndOnlyWhileTheyRun) {
  run(job(1, 51));
  EXPECT_EQ(scheduler().counters().held_blocks, 0U);
  submit(job(1, 50, 1, 5, 5));
  submit(job(1, 50, 2, 5, 5));
  step();
  EXPECT_EQ(scheduler().counters().held_blocks, 5U + 2);
}

TEST_F(SchedulerTest, AStepsCountersLeaveOutWhatArrivedDuringIt) {
  options_.max_running = 1;
  submit(job(1, 250));
  submit(job(2, 10));
  step();
  now_ += 1ms;
  submit(job(3, 10));
  const Counters& reported = scheduler().countersAtLastStep();
  EXPECT_EQ(reported.running + reported.waiting, 0U);
  step();
  EXPECT_EQ(reported.running, 1U);
  EXPECT_EQ(reported.waiting, 1U);
  EXPECT_EQ(reported.prompt_tokens_prefilled, 0U);
  step();
  EXPECT_EQ(reported.waiting, 2U);
}

TEST_F(SchedulerTest, DecodeSlowsWithTheBatchAndWithOthersPrefill) {
  const auto last_gap = [](const Answer& answer) { return answer.times.at(2) - answer.times[1]; };
  EXPECT_EQ(last_gap(run(job(1, 5, 0, 0, 3))), 12ms);

  JobId id = 0;
  for (Token i = 0; i < 4; ++i) {
    id = submit(job(i, 5, 0, 0, 3));
  }
  finish();
  EXPECT_EQ(last_gap(answers_[id]), 18ms);

  id = submit(job(5, 5, 0, 0, 3));
  submit(job(6, 1000));
  finish();
  EXPECT_EQ(last_gap(answers_[id]), 112ms);
}

TEST_F(SchedulerTest, BoundsRunningAndWaitingJobs) {
  options_.max_running = 2;
  options_.max_waiting = 1;
  const JobId first = submit(job(1, 5));
  submit(job(2, 5));
  const JobId third = submit(job(3, 5));
  EXPECT_FALSE(scheduler().submit(job(4, 5), now_));
  step();
  EXPECT_EQ(scheduler().counters().running, 2U);
  EXPECT_EQ(scheduler().counters().waiting, 1U);
  finish();
  EXPECT_EQ(answers_[first].times.at(0), 20ms);
  EXPECT_EQ(answers_[third].times.at(0), 35ms);
}

TEST_F(SchedulerTest, AJobWaitsForRoomInTheCacheAndCancellingMakesIt) {
  options_.cache_tokens = 100;
  const JobId hog = submit(job(1, 10, 0, 0, 80));
  const JobId waiter = submit(job(2, 20));
  step();
  step();
  EXPECT_EQ(scheduler().counters().waiting, 1U);
  scheduler().cancel(hog);
  finish();
  EXPECT_EQ(answers_[hog].tokens.size(), 1U);
  EXPECT_EQ(answers_[waiter].tokens.size(), 1U);
}

TEST_F(SchedulerTest, ACancelledPrefillSurvivesOnlyIfSharedWhenScheduled) {
  for (const Share share : {Share::Scheduled, Share::Prefilled}) {
    options_.share = share;
    scheduler_.reset();
    const JobId id = submit(job(1, 1000));
    step();
    step();
    scheduler().cancel(id);
    EXPECT_EQ(run(job(1, 1000)).cached_tokens, share == Share::Scheduled ? 200U : 0U);
  }
}

TEST_F(SchedulerTest, ALateCallCatchesUpButNoJobStartsBeforeItCame) {
  submit(job(1, 10, 0, 0, 3)); // Its tokens are due at 20, 32 and 44 ms.
  now_ += 100ms;
  submit(job(2, 10));
  EXPECT_EQ(scheduler().advance(now_).size(), 3U);
  EXPECT_EQ(scheduler().nextDue(), now_ + 20ms);
}

TEST_F(SchedulerTest, TheAnswerDependsOnThePromptAlone) {
  const Answer cold = run(job(1, 50, 0, 0, 8));
  EXPECT_EQ(run(job(1, 50, 0, 0, 8)).tokens, cold.tokens);
  EXPECT_NE(run(job(1, 49, 7, 1, 8)).tokens, cold.tokens);
}

TEST_F(SchedulerTest, RandomLoadFinishesEveryJobAndLeaksNoBlock) {
  options_.cache_tokens = 400;
  std::mt19937 random(1);
  for (const Share share : {Share::Scheduled, Share::Prefilled}) {
    options_.share = share;
    scheduler_.reset();
    answers_.clear();
    std::map<JobId, size_t> owed;
    for (int i = 0; i < 1000; ++i) {
      const size_t length = 1 + random() % 20;
      const auto family = static_cast<Token>(random() % 4);
      const JobId id = submit(job(family, 1 + random() % 200, family, random() % 30, length));
      owed[id] = length;
      if (const JobId victim = id - random() % 10; random() % 3 == 0) {
        scheduler().cancel(victim);
        owed.erase(victim);
      }
      for (size_t steps = random() % 12; steps > 0 && scheduler().nextDue(); --steps) {
        step();
      }
    }
    finish();
    for (const auto& [id, length] : owed) {
      ASSERT_EQ(answers_[id].tokens.size(), length) << "job " << id;
    }
    // Exactly the whole cache is there to be had.
    submit(job(8, 399));
    submit(job(9, 1));
    step();
    EXPECT_EQ(scheduler().counters().running, 1U);
  }
}

TEST(FaultPicker, KeepsToItsRatesAndItsSeed) {
  const auto series = [](uint64_t seed) {
    FaultPicker picker({parseFaultRate("cut=0.1").value(), parseFaultRate("503=0.3").value()},
                       seed);
    std::vector<Fault::Kind> kinds(10'000);
    std::generate(kinds.begin(), kinds.end(), [&] { return picker.next().kind; });
    return kinds;
  };
  const auto kinds = series(1);
  const auto share = [&](Fault::Kind kind) {
    return static_cast<double>(std::count(kinds.begin(), kinds.end(), kind)) / 10'000;
  };
  EXPECT_NEAR(share(Fault::Kind::Cut), 0.1, 0.02);
  EXPECT_NEAR(share(Fault::Kind::Status), 0.3, 0.02);
  EXPECT_TRUE(series(1) == kinds);
  EXPECT_FALSE(series(2) == kinds);
}

TEST(SimOptions, ReadsFaults) {
  EXPECT_EQ(parseFault("429").value(), (Fault{.kind = Fault::Kind::Status, .status = 429}));
  EXPECT_EQ(parseFault("hang@3").value(), (Fault{.kind = Fault::Kind::Hang, .after_tokens = 3}));
  for (const char* bad : {"", "cut", "cut=", "cut=1.5", "cut=nan", "cut=-1", "200=1", "cuts=1",
                          "cut@=1", "cut@-1=1", "usage@1=1"}) {
    EXPECT_FALSE(parseFaultRate(bad)) << bad;
  }
}

TEST(SimOptions, NamesTheFlagThatIsWrong) {
  EXPECT_TRUE(validate({}));
  EXPECT_EQ(validate({.cache_tokens = 8}).error(),
            "--cache-tokens must be from 16 to 1000000000, not 8");
  EXPECT_TRUE(validate({.prefill_rate = 0}).error().starts_with("--prefill-rate"));
  EXPECT_TRUE(validate({.faults = {{{}, 0.6}, {{}, 0.6}}}).error().ends_with("more than 1"));
}

} // namespace
} // namespace warmgate::sim
