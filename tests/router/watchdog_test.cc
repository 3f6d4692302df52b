#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

// Endpoint 0 is the route's own, and 1 its fallback. Its calls usually take 100 ms.
class WatchdogTest : public Scenario {
protected:
  WatchdogTest() {
    config_.endpoints.resize(2);
    config_.endpoints[1].name = "spare";
    route().fallback = {{.endpoint = 1}};
  }

  CallId call(const std::string& settings = "") {
    pass(1us);
    return arrive(ask("short", "q", settings));
  }

  void learnPace() {
    for (int calls = 0; calls < 12; ++calls) {
      const CallId id = call();
      pass(100ms);
      finish(id);
    }
  }

  void passSeconds(int seconds) {
    for (int halves = 0; halves < 2 * seconds; ++halves) {
      pass(500ms);
    }
  }

  bool giveUp(CallId id) {
    const uint32_t generation = decision(id).generation;
    const UpstreamError loss{.code = journal::Code::UpstreamTimeout, .is_given_up = true};
    return router_->retry(id, generation, loss).generation != generation;
  }

  const std::string brief_ = R"("max_tokens":16,)";
};

TEST_F(WatchdogTest, TheOldestUnstreamedCallStaysWhileThoseBehindItMove) {
  start();
  learnPace();
  const CallId oldest = call();
  const CallId behind = call();
  passSeconds(10);
  EXPECT_FALSE(decision(oldest).lost);
  EXPECT_EQ(decision(behind).lost, 0U);
}

TEST_F(WatchdogTest, OneLongAnswerEjectsNobody) {
  start();
  learnPace();
  const CallId only = call();
  passSeconds(50);
  EXPECT_FALSE(decision(only).lost);
  EXPECT_EQ(router_->load().counters.ejections, 0U);
}

TEST_F(WatchdogTest, CallsLeaveASilentEndpointThatHasNoPermitForAProbe) {
  config_.endpoints[0].max_in_flight = 1;
  start();
  learnPace();
  const CallId stuck = call(brief_);
  passSeconds(5);
  EXPECT_EQ(decision(stuck).lost, 0U);
}

TEST_F(WatchdogTest, AMoveThatFoundNoRoomIsTriedAgain) {
  config_.endpoints[0].max_in_flight = config_.endpoints[1].max_in_flight = 1;
  route().queue.max_waiting = 0;
  start();
  learnPace();
  const CallId stuck = call(brief_);
  passSeconds(5);
  const CallId at_spare = call();
  ASSERT_EQ(placeOf(at_spare), 1U);
  EXPECT_FALSE(giveUp(stuck));
  finish(at_spare);
  passSeconds(1);
  EXPECT_EQ(router_->decision(stuck).lost, 0U);
  EXPECT_TRUE(giveUp(stuck));
}

TEST_F(WatchdogTest, AProvidersSlowModelTurnsAwayOnlyItsOwnCalls) {
  config_.endpoints[0].metered = true;
  start();
  learnPace();
  for (int calls = 0; calls < 3; ++calls) {
    call();
  }
  passSeconds(5);
  EXPECT_EQ(placeOf(call()), 1U);
  EXPECT_EQ(placeOf(arrive(R"({"model":"other","messages":[]})")), 0U);
}

} // namespace
} // namespace warmgate::router
