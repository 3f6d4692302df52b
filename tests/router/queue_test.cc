#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using journal::Code;
using Calls = std::vector<CallId>;

// Each endpoint runs one call at a time.
class QueueTest : public Scenario {
protected:
  void startWith(size_t endpoints) {
    addEndpoints(endpoints);
    for (config::Endpoint& endpoint : config_.endpoints) {
      endpoint.max_in_flight = 1;
    }
    start();
  }

  CallId call(const char* key = "", int priority = 0) {
    qos_ = {testHasher().of(key), priority};
    return arrive(ask("short", "q"));
  }

  // Ends the running call, and each of the others when its turn has come.
  Calls orderOfService(CallId running, Calls queued) {
    Calls served;
    while (!queued.empty()) {
      finish(running);
      const auto next = std::ranges::find_if(queued, [this](CallId id) { return isSent(id); });
      if (next == queued.end()) {
        break;
      }
      served.push_back(running = *next);
      queued.erase(next);
    }
    return served;
  }

  // Teaches the router that a call takes a second to its first token.
  void measure() {
    for (int round = 0; round < 8; ++round) {
      const CallId id = arrive(ask("short", "q", kStreamed));
      pass(1s);
      answer(id);
      const Reply reply;
      finish(id, {.reply = &reply});
    }
  }
};

TEST_F(QueueTest, KeysTakeTurnsAndEachKeepsItsOrder) {
  startWith(1);
  const CallId running = call("a");
  const Calls c = {call("a"), call("a"), call("a"), call("b"), call("b")};
  EXPECT_EQ(orderOfService(running, c), (Calls{c[3], c[0], c[4], c[1], c[2]}));
}

TEST_F(QueueTest, AHigherPriorityGoesFirst) {
  startWith(1);
  const CallId running = call();
  const Calls c = {call("batch", -1), call("usual"), call("urgent", 1), call("urgent", 1)};
  EXPECT_EQ(orderOfService(running, c), (Calls{c[2], c[3], c[1], c[0]}));
}

TEST_F(QueueTest, ALowPriorityThatHasWaitedLongDoesNotStarve) {
  route().queue.max_wait = 60s;
  startWith(1);
  const CallId running = call();
  const CallId old = call("batch", -1);
  pass(31s);
  const Calls c = {old, call("usual"), call("usual")};
  EXPECT_EQ(orderOfService(running, c), c);
}

TEST_F(QueueTest, AFullQueueGivesUpItsLowestAndNewestCall) {
  route().queue.max_waiting = 2;
  startWith(1);
  call();
  const CallId older = call("batch", -1);
  const CallId newer = call("batch", -1);
  EXPECT_EQ(decision(call("other", -1)).refusal, Code::EngineBusy);
  EXPECT_TRUE(waits(call("usual")));
  EXPECT_EQ(decision(newer).refusal, Code::Displaced);
  EXPECT_TRUE(waits(older));
}

TEST_F(QueueTest, OneKeyCannotKeepAFullQueueToItself) {
  route().queue.max_waiting = 12;
  startWith(1);
  CallId newest = 0;
  for (int calls = 0; calls < 13; ++calls) {
    newest = call("heavy");
  }
  EXPECT_TRUE(waits(call("light")));
  EXPECT_EQ(decision(newest).refusal, Code::EngineBusy);
  EXPECT_EQ(decision(call("heavy")).refusal, Code::EngineBusy);
  EXPECT_EQ(router_->load().waiting, 12U);
}

TEST_F(QueueTest, OneDeadlineCoversEveryReasonToWait) {
  route().queue.max_wait = 10s;
  startWith(1);
  call();
  const CallId id = call();
  pass(4s);
  observe(0, {journal::EndpointState::Down});
  pass(3s);
  observe(0, {journal::EndpointState::Loading});
  pass(3s);
  EXPECT_EQ(decision(id).refusal, Code::QueueTimeout);
  const auto waited = [&](Code code) {
    return Duration(decision(id).waits[static_cast<size_t>(code)]);
  };
  EXPECT_EQ(waited(Code::EngineBusy), 4s);
  EXPECT_EQ(waited(Code::EngineUnavailable), 3s);
  EXPECT_EQ(waited(Code::EngineLoading), 3s);
}

TEST_F(QueueTest, AWaitingCallMovesToAnEndpointThatBecomesFree) {
  startWith(2);
  const Calls running = {call(), call()};
  const CallId queued = call();
  const CallId elsewhere = placeOf(running[0]) == placeOf(queued) ? running[1] : running[0];
  const EndpointId free = placeOf(elsewhere);
  finish(elsewhere);
  EXPECT_TRUE(isSent(queued));
  EXPECT_EQ(placeOf(queued), free);
  EXPECT_EQ(router_->load().counters.moves, 1U);
}

TEST_F(QueueTest, AWaitingCallStaysWithItsCacheUntilTheWaitCostsMore) {
  route().queue.max_wait = 1h;
  startWith(2);
  const auto question = [this] {
    return arrive(ask(std::string(50 * kShared, 's'), "q", kStreamed));
  };
  const CallId running = question();
  pass(1s);
  answer(running);
  const CallId queued = question();
  pass(600ms);
  EXPECT_TRUE(waits(queued));
  pass(1min);
  EXPECT_TRUE(isSent(queued));
  EXPECT_NE(placeOf(queued), placeOf(running));
}

TEST_F(QueueTest, ALongQueueOnOnePrefixMakesUseOfAResumedEndpoint) {
  route().prewarm = {.mode = config::GateMode::Off, .rewarm = 0};
  startWith(2);
  router_->setDraining(1, true);
  for (int calls = 0; calls < 2000; ++calls) {
    sharer();
  }
  router_->setDraining(1, false);
  EXPECT_EQ(router_->load().endpoints[1].running, 1U);
}

TEST_F(QueueTest, RefusalsEndSoonAfterTheStallThatCausedThem) {
  route().slo_ttft = 500ms;
  startWith(1);
  const auto serve = [this](Duration ttft) {
    const CallId id = arrive(ask("short", "q", kStreamed));
    const bool is_sent = isSent(id);
    pass(ttft);
    if (is_sent) {
      answer(id);
    }
    finish(id, {is_sent ? std::nullopt : std::optional(Code::SloUnreachable)});
    return is_sent;
  };
  for (int calls = 0; calls < 4; ++calls) {
    serve(2s);
  }
  EXPECT_FALSE(serve(0s));
  pass(6s);
  for (int calls = 0; calls < 8; ++calls) {
    EXPECT_TRUE(serve(20ms));
  }
}

TEST_F(QueueTest, ACallThatCannotMeetTheSloIsRefusedOnArrival) {
  route().slo_ttft = 2500ms;
  startWith(1);
  measure();
  EXPECT_TRUE(isSent(call()));
  EXPECT_TRUE(waits(call()));
  EXPECT_EQ(decision(call()).refusal, Code::SloUnreachable);
}

TEST_F(QueueTest, ABurstShowsAnEnginesPaceInWhateverOrderItIsAnswered) {
  route().slo_ttft = 2500ms;
  const auto streamed = [this] { return arrive(ask("short", "q", kStreamed)); };
  for (const std::vector<size_t>& order : {std::vector<size_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
                                           {9, 8, 7, 6, 5, 4, 3, 2, 1, 0},
                                           {2, 4, 9, 0, 1, 3, 5, 6, 7, 8}}) {
    start({.engine = config::EngineKind::Vllm});
    Calls burst(order.size());
    std::ranges::generate(burst, streamed);
    for (const size_t at : order) {
      pass(1s);
      answer(burst[at]);
      finish(burst[at]);
    }
    EXPECT_TRUE(isSent(streamed())) << order[0];
    EXPECT_TRUE(isSent(streamed())) << order[0];
    EXPECT_EQ(decision(streamed()).refusal, Code::SloUnreachable) << order[0];
  }
}

TEST_F(QueueTest, TheWaitBehindAnAbandonedPromptIsNotTakenForAnEnginesPace) {
  start({.engine = config::EngineKind::Vllm});
  const auto streamed = [this] { return arrive(ask("short", "q", kStreamed)); };
  for (int round = 0; round < 8; ++round) {
    const CallId abandoned = streamed();
    const CallId behind = streamed();
    pass(1s);
    finish(abandoned, {Code::ClientLeft});
    pass(1s);
    answer(behind);
    finish(behind);
  }
  route().slo_ttft = 1500ms;
  EXPECT_TRUE(isSent(streamed()));
  EXPECT_EQ(decision(streamed()).refusal, Code::SloUnreachable);
}

TEST_F(QueueTest, NoCallIsRefusedOnAGuess) {
  route().slo_ttft = 1ms;
  startWith(1);
  EXPECT_TRUE(isSent(sharer()));
  const CallId queued = call();
  EXPECT_TRUE(waits(queued));
  pass(1ms);
  EXPECT_EQ(decision(queued).refusal, Code::SloUnreachable);
}

TEST_F(QueueTest, AnOutageIsNotBlamedOnTheSlo) {
  route().slo_ttft = 1s;
  start({journal::EndpointState::Down});
  const CallId id = call();
  pass(1s);
  EXPECT_EQ(decision(id).refusal, Code::EngineUnavailable);
}

TEST_F(QueueTest, CallsWaitHereWhileTheEnginesMemoryIsFull) {
  const auto report = [](double usage) {
    return HealthReport{.engine = config::EngineKind::Vllm, .kv = KvReport{usage, 1}};
  };
  start(report(0.5));
  const CallId running = call();
  observe(0, report(0.99));
  const Calls queued = {call(), call()};
  EXPECT_EQ(waiting(Code::KvPool), 2U);
  finish(running);
  EXPECT_TRUE(isSent(queued[0]) && waits(queued[1]));
  observe(0, report(0.5));
  EXPECT_TRUE(isSent(queued[1]));
}

TEST_F(QueueTest, ADrainingEndpointKeepsItsRunningCallsAndGivesUpTheOthers) {
  startWith(2);
  call();
  call();
  const CallId queued = call();
  const EndpointId drained = placeOf(queued);
  router_->setDraining(drained, true);
  const std::vector<EndpointLoad> load = router_->load().endpoints;
  EXPECT_EQ(load[drained].state, journal::EndpointState::Draining);
  EXPECT_EQ(load[drained].running, 1U);
  EXPECT_EQ(load[1 - drained].waiting, 1U);
}

} // namespace
} // namespace warmgate::router
