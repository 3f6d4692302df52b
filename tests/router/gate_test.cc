#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using journal::Code;
using journal::Ending;
using journal::Verdict;
using journal::WarmerKind;

class GateTest : public Scenario {
protected:
  GateTest() { route().prewarm.rewarm = 0; }

  void startAlways() {
    route().prewarm.mode = config::GateMode::Always;
    route().prewarm.hold_max = 10s;
    start();
  }
};

TEST_F(GateTest, AStreamedCallLeadsItsSharers) {
  start();
  const CallId lead = sharer(kStreamed);
  EXPECT_TRUE(isSent(lead));
  EXPECT_EQ(decision(lead).gate, Verdict::Lone);
  const CallId follower = sharer();
  EXPECT_TRUE(waits(follower));
  EXPECT_EQ(decision(lead).gate, Verdict::Lead);

  pass(2s);
  answer(lead);
  EXPECT_TRUE(isSent(follower));
  const Hold& hold = holds(follower).at(0);
  EXPECT_EQ(hold.ended, Ending::Answered);
  EXPECT_EQ(hold.warmer, WarmerKind::Lead);
  EXPECT_EQ(hold.warmer_call, lead);
  EXPECT_EQ(hold.waited, 2s);
  EXPECT_EQ(decision(sharer()).gate, Verdict::Warm);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
}

TEST_F(GateTest, AnUnstreamedBurstWaitsForOnePrewarm) {
  start();
  EXPECT_TRUE(isSent(sharer()));
  const CallId sender = sharer();
  const CallId other = sharer();
  EXPECT_TRUE(waits(sender) && waits(other));
  EXPECT_EQ(beginPrewarm().length,
            readRequest(ask(std::string(kShared, 's'), ""))->read().length());

  EXPECT_TRUE(endPrewarm());
  EXPECT_TRUE(isSent(sender) && isSent(other));
  EXPECT_EQ(holds(other).at(0).ended, Ending::Answered);
  EXPECT_TRUE(holds(sender).at(0).sent);
  EXPECT_FALSE(holds(other).at(0).sent);
}

TEST_F(GateTest, HalfACharacterAtTheThresholdDoesNotMultiplyPrewarms) {
  start();
  // The calls share one byte of their last character, and with it just enough to be gated.
  const size_t opening = readRequest(chat(message("user", "")))->read().length();
  const std::string document(route().prewarm.min_prefix_tokens * 4 - opening - 1, 'd');
  for (const char* last : {"à", "é", "è", "ê"}) {
    arrive(chat(message("user", document + last)));
  }
  EXPECT_LE(take<effect::StartPrewarm>().size(), 1U);
}

TEST_F(GateTest, WaitersOfARefusedPrewarmWaitOnceMore) {
  startAlways();
  const CallId call = sharer();
  beginPrewarm();
  endPrewarm(Ending::Refused);
  EXPECT_TRUE(waits(call));
  beginPrewarm();
  endPrewarm(Ending::Refused);
  EXPECT_TRUE(isSent(call));
  EXPECT_EQ(holds(call).at(0).ended, Ending::Refused);
  EXPECT_EQ(holds(call).at(1).ended, Ending::Refused);
  EXPECT_TRUE(waits(sharer())) << "the prefix is still cold";
}

TEST_F(GateTest, APrewarmOutlivesItsWaitersTimeOuts) {
  startAlways();
  const CallId call = sharer();
  beginPrewarm();
  pass(10s - 1us);
  EXPECT_TRUE(waits(call));
  pass(1s);
  EXPECT_TRUE(isSent(call));
  EXPECT_EQ(holds(call).at(0).ended, Ending::TimedOut);
  EXPECT_EQ(holds(call).at(0).waited, 10s);
  EXPECT_TRUE(take<effect::CancelPrewarm>().empty());
  EXPECT_FALSE(endPrewarm());
  EXPECT_EQ(decision(sharer()).gate, Verdict::Warm);
}

TEST_F(GateTest, ALeadThatLeavesPromotesOneWaiter) {
  start();
  const CallId lead = sharer(kStreamed);
  const CallId second = sharer(kStreamed);
  const CallId third = sharer(kStreamed);
  finish(lead, {Code::ClientLeft});
  EXPECT_EQ(holds(third).at(0).ended, Ending::Abandoned);
  EXPECT_TRUE(isSent(second) && waits(third));
  finish(second, {Code::UpstreamError});
  EXPECT_EQ(holds(third).at(1).ended, Ending::Refused);
  EXPECT_TRUE(isSent(third));
}

TEST_F(GateTest, APrewarmIsCancelledOnlyWhenEveryWaiterHasLeft) {
  startAlways();
  const CallId sender = sharer();
  const CallId other = sharer();
  beginPrewarm();
  finish(sender, {Code::ClientLeft});
  EXPECT_TRUE(holds(sender).at(0).left);
  EXPECT_TRUE(take<effect::CancelPrewarm>().empty());
  finish(other, {Code::ClientLeft});
  EXPECT_EQ(take<effect::CancelPrewarm>().size(), 1U);
  EXPECT_FALSE(endPrewarm(Ending::Abandoned));
}

TEST_F(GateTest, APrewarmThatNobodyAwaitsNeverBegins) {
  startAlways();
  finish(sharer(), {Code::ClientLeft});
  EXPECT_FALSE(router_->beginPrewarm(0, take<effect::StartPrewarm>().at(0).warmer));
  EXPECT_EQ(router_->load().endpoints[0].prewarms, 0U);
}

TEST_F(GateTest, ADeeperWarmerStartsWhenItsAncestorHasAnswered) {
  startAlways();
  const CallId shallow = sharer();
  const CallId deep = arrive(ask(std::string(2 * kShared, 's'), "q"));
  const size_t first = beginPrewarm().length;
  endPrewarm();
  EXPECT_TRUE(isSent(shallow) && waits(deep));
  EXPECT_EQ(beginPrewarm().length, first + kShared);
}

TEST_F(GateTest, APrewarmTakesAPermitAheadOfTheQueue) {
  config_.endpoints[0].max_in_flight = 1;
  route().queue.max_wait = 5s;
  startAlways();
  const CallId running = arrive(ask("short", "1"));
  const CallId held = sharer();
  pass(4s);
  const CallId queued = arrive(ask("short", "2"));
  finish(running);
  beginPrewarm();
  pass(4s);
  endPrewarm();
  EXPECT_TRUE(isSent(held)) << "it keeps its place, and its hold is not charged to max_wait";
  EXPECT_TRUE(waits(queued));
  pass(1s);
  EXPECT_EQ(decision(queued).refusal, Code::QueueTimeout);
}

TEST_F(GateTest, WaitersGoOnceTheCacheIsReadable) {
  config_.endpoints[0].cache.release_delay = 300ms;
  start();
  answer(sharer(kStreamed));
  const CallId follower = sharer();
  pass(299ms);
  EXPECT_TRUE(waits(follower));
  pass(1ms);
  EXPECT_TRUE(isSent(follower));
}

TEST_F(GateTest, WarmthLapsesWithTimeARestartOrAMiss) {
  config_.endpoints[0].cache.lifetime = 1min;
  start();
  const auto verdict = [this](const Reply* reply = nullptr) {
    const CallId call = sharer();
    finish(call, {.reply = reply});
    pass(1s);
    return decision(call).gate;
  };
  EXPECT_EQ(verdict(), Verdict::Lone);
  EXPECT_EQ(verdict(), Verdict::Warm);
  pass(1min);
  EXPECT_EQ(verdict(), Verdict::Lone);
  observe(0, {.restarted = true});
  EXPECT_EQ(verdict(), Verdict::Lone);
  const Reply miss{.cost = {{2000, 1, 0}}};
  EXPECT_EQ(verdict(&miss), Verdict::Warm);
  EXPECT_EQ(verdict(), Verdict::Lone);
}

TEST_F(GateTest, AFullQueueRefusesUntilAPlaceIsFree) {
  config_.endpoints[0].max_in_flight = 1;
  route().queue = {.max_waiting = 1, .max_wait = 1s};
  start();
  const auto call = [this] { return arrive(ask("short", "q")); };
  const CallId running = call();
  const CallId leaving = call();
  EXPECT_EQ(decision(call()).refusal, Code::EngineBusy);
  finish(leaving, {Code::ClientLeft});
  EXPECT_TRUE(waits(call()));
  pass(1s);
  EXPECT_TRUE(waits(call())) << "after a time-out";
  finish(running);
  EXPECT_TRUE(waits(call())) << "after a call was sent";
  observe(0, {journal::EndpointState::Down});
  EXPECT_EQ(decision(call()).refusal, Code::EngineUnavailable);
}

TEST_F(GateTest, SaysWhyACallIsNotHeld) {
  route().queue.max_waiting = 1;
  startAlways();
  const std::string body = ask(std::string(kShared, 's'), "q");
  EXPECT_EQ(decision(arrive(ask("short", "q"))).gate, Verdict::TooShort);
  EXPECT_EQ(decision(arrive(chat("7"))).gate, Verdict::Unreadable);
  EXPECT_EQ(decision(arrive(body, {.off = true})).gate, Verdict::Off);
  EXPECT_EQ(decision(arrive(body)).gate, Verdict::Held);
  EXPECT_EQ(decision(arrive(body)).gate, Verdict::Full);
  EXPECT_EQ(router_->load().running, 4U);
}

TEST_F(GateTest, DrainingReleasesHeldCallsAndHoldsNoMore) {
  startAlways();
  const CallId held = sharer();
  router_->drain();
  deliver();
  EXPECT_TRUE(isSent(held));
  EXPECT_TRUE(isSent(sharer("", 't')));
}

TEST_F(GateTest, ABurstStaysTogetherEvenWhenItsEndpointIsLost) {
  config_.endpoints.resize(2);
  route().endpoints = {0, 1};
  start();
  const EndpointId home = decision(sharer(kStreamed)).endpoint.value_or(0);
  const CallId second = sharer(kStreamed);
  const CallId third = sharer(kStreamed);
  EXPECT_EQ(router_->load().endpoints[home].waiting, 2U);
  observe(home, {journal::EndpointState::Down});
  EXPECT_TRUE(isSent(second) && waits(third));
  EXPECT_EQ(router_->load().endpoints[1 - home].waiting, 1U);
  observe(1 - home, {journal::EndpointState::Down});
  EXPECT_EQ(waiting(Code::EngineUnavailable), 1U);
  observe(home, {});
  EXPECT_TRUE(isSent(third));
  EXPECT_EQ(decision(third).endpoint, home);
}

} // namespace
} // namespace warmgate::router
