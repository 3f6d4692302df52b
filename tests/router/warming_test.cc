#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using journal::Ending;
using journal::EndpointState;
using journal::PrewarmCause;

class WarmingTest : public Scenario {
protected:
  void heat(char letter, int calls) {
    for (int call = 0; call < calls; ++call) {
      pass(1s);
      finish(sharer("", letter));
    }
  }

  void restart(EndpointId endpoint) {
    pass(1s);
    observe(endpoint, {.restarted = true});
  }

  EndpointState state(EndpointId endpoint = 0) const {
    return router_->load().endpoints[endpoint].state;
  }

  // Answers the pre-warms of an endpoint that is warming, and gives the letter of each.
  std::string warmUp(EndpointId endpoint = 0) {
    std::string letters;
    while (state(endpoint) == EndpointState::Warming && letters.size() < 10) {
      letters += beginPrewarm().request->body[kShared / 2];
      endPrewarm();
    }
    return letters;
  }

  bool pin(char letter) {
    const bool added = router_->addPin({"m", readRequest(ask(std::string(kShared, letter), "q"))});
    pass(0s);
    return added;
  }
};

TEST_F(WarmingTest, ARestartedEndpointGetsTheHottestPrefixesFirst) {
  route().prewarm.rewarm = 2;
  start();
  heat('a', 2);
  heat('b', 5);
  heat('c', 9);
  heat('d', 1);
  restart(0);
  EXPECT_EQ(warmUp(), "cb");
  EXPECT_EQ(decision(sharer("", 'b')).gate, journal::Verdict::Warm);
  EXPECT_EQ(decision(sharer("", 'a')).gate, journal::Verdict::Lone);
}

TEST_F(WarmingTest, ItGetsNoCallsMeanwhileUnlessNothingElseCanServe) {
  addEndpoints(2);
  start();
  heat('a', 2);
  restart(1);
  for (int call = 0; call < 4; ++call) {
    EXPECT_EQ(placeOf(arrive(ask("short", std::to_string(call)))), 0U);
  }
  observe(0, {EndpointState::Down});
  EXPECT_TRUE(isSent(arrive(ask("short", "q"))));
  EXPECT_EQ(state(1), EndpointState::Warming);
}

TEST_F(WarmingTest, AResumedEndpointIsWarmedToo) {
  start();
  heat('a', 2);
  router_->setDraining(0, true);
  pass(1s);
  router_->setDraining(0, false);
  deliver();
  EXPECT_EQ(beginPrewarm().cause, PrewarmCause::Rewarm);
}

TEST_F(WarmingTest, WarmingEndsThoughPrewarmsFailOrHang) {
  start();
  heat('a', 2);
  restart(0);
  beginPrewarm();
  endPrewarm(Ending::Refused);
  EXPECT_EQ(state(), EndpointState::Up);

  restart(0);
  beginPrewarm();
  pass(10min);
  EXPECT_EQ(state(), EndpointState::Up);
}

TEST_F(WarmingTest, KeptTextStaysWithinItsBound) {
  config_.limits.max_buffered = 80 * kShared;
  start();
  for (char letter = 'a'; letter < 'p'; ++letter) {
    heat(letter, 2);
  }
  EXPECT_GT(router_->load().kept_bytes, 0U);
  EXPECT_LE(router_->load().kept_bytes, config_.limits.max_buffered / 8);
}

TEST_F(WarmingTest, APinThatIsRefusedEvictsNothing) {
  config_.limits.max_buffered = 80 * kShared;
  start();
  heat('a', 2);
  const size_t kept = router_->load().kept_bytes;
  EXPECT_FALSE(router_->addPin({"m", readRequest(ask(std::string(6 * kShared, 'p'), "q"))}));
  EXPECT_EQ(router_->load().kept_bytes, kept);
}

TEST_F(WarmingTest, RemovingAKeyDropsTheHotPrefixes) {
  config_.keys = {{.name = "a"}, {.name = "b"}};
  start();
  heat('a', 2);
  configureByPosition(*router_, config_);
  EXPECT_GT(router_->load().kept_bytes, 0U);
  config_.keys.pop_back();
  configureByPosition(*router_, config_);
  EXPECT_EQ(router_->load().kept_bytes, 0U);
}

TEST_F(WarmingTest, APrefixWhosePrewarmFailedDoesNotCountAsCached) {
  start();
  pin('p');
  beginPrewarm();
  endPrewarm(Ending::Refused);
  const Reply miss{.cost = {{kShared / 4, 1, 0}}};
  finish(sharer("", 'p'), {.reply = &miss});
  EXPECT_EQ(router_->load().counters.reachable_tokens, 0U);
}

TEST_F(WarmingTest, AMeteredEndpointIsNotPaidAgainOnAGuessOfEviction) {
  config_.endpoints[0].engine = config::EngineKind::Vllm;
  config_.endpoints[0].metered = true;
  start({.engine = config::EngineKind::Vllm, .kv = KvReport{.tokens = kShared / 2}});
  pin('p');
  beginPrewarm();
  endPrewarm();
  for (char letter = 'a'; letter < 'f'; ++letter) {
    heat(letter, 1);
  }
  pass(1min);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
}

TEST_F(WarmingTest, APinIsWarmedAtOnceAndAgainBeforeItLapses) {
  config_.endpoints[0].cache.lifetime = 100s;
  start();
  EXPECT_TRUE(pin('p'));
  EXPECT_EQ(beginPrewarm().cause, PrewarmCause::Operator);
  endPrewarm();
  pass(70s);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
  pass(20s);
  beginPrewarm();
  endPrewarm();

  EXPECT_EQ(router_->dropAddedPins(), 1U);
  EXPECT_EQ(router_->nextDeadline(), std::nullopt);
}

} // namespace
} // namespace warmgate::router
