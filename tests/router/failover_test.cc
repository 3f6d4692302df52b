#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using journal::Code;
using journal::EndpointState;

const Outcome kUnavailable = failure({.status = 503});
const Outcome kNeverSent = failure({.code = Code::UpstreamUnreachable, .sent = false});

Outcome crashedOn(int body) {
  return failure({.status = 500, .body = testHasher().of(std::to_string(body))});
}

Outcome rateLimited(std::optional<Duration> retry_after = {}) {
  return failure({.code = Code::UpstreamRejected, .status = 429, .retry_after = retry_after});
}

// Endpoint 0 is the route's own, and 1 its fallback.
class FailoverTest : public Scenario {
protected:
  FailoverTest() {
    config_.endpoints.resize(2);
    config_.endpoints[1].name = "spare";
    route().fallback = {{.endpoint = 1}};
  }

  CallId call() {
    pass(1us);
    return arrive(ask("short", "q"));
  }
  EndpointLoad load(EndpointId endpoint = 0) { return router_->load().endpoints[endpoint]; }
  bool isEjected() { return load().state == EndpointState::Down; }

  void failOver(const Outcome& outcome) {
    const CallId id = call();
    ASSERT_EQ(decision(id).endpoint, 0U);
    if (failAttempt(id, outcome)) {
      finish(id);
    }
  }

  void eject() {
    for (int i = 0; i < 3; ++i) {
      failOver(kUnavailable);
    }
    ASSERT_TRUE(isEjected());
  }
};

TEST_F(FailoverTest, OnlyFailuresInARowEject) {
  start();
  for (int round = 0; round < 5; ++round) {
    failOver(kUnavailable);
    failOver(kNeverSent);
    finish(call());
  }
  EXPECT_FALSE(isEjected());
  eject();
  EXPECT_EQ(decision(call()).endpoint, 1U);
}

TEST_F(FailoverTest, AnEndpointThatFailsItsTrialStaysOutTwiceAsLongUntilItAnswers) {
  start();
  eject();
  for (const Duration out : {5s, 10s, 20s}) {
    pass(out - 1ms);
    EXPECT_TRUE(isEjected());
    pass(1ms);
    failOver(kUnavailable);
  }
  pass(40s);
  finish(call());
  eject();
  pass(5s);
  EXPECT_FALSE(isEjected());
}

TEST_F(FailoverTest, A500CountsOnlyForBodiesThatDifferAndThatOthersAnswer) {
  start();
  for (int body = 0; body < 10; ++body) {
    failOver(crashedOn(-1));
    const CallId bad_everywhere = call();
    ASSERT_TRUE(failAttempt(bad_everywhere, crashedOn(body)));
    ASSERT_FALSE(failAttempt(bad_everywhere, crashedOn(body)));
  }
  failOver(crashedOn(1));
  EXPECT_EQ(router_->load().counters.ejections, 0U);
  failOver(crashedOn(2));
  EXPECT_TRUE(isEjected());
}

TEST_F(FailoverTest, WithoutRetriesItTakesEightBodies) {
  route().retries = 0;
  start();
  for (int body = 0; body < 8; ++body) {
    EXPECT_FALSE(isEjected());
    failOver(crashedOn(body));
  }
  EXPECT_TRUE(isEjected());
}

TEST_F(FailoverTest, TheLastEndpointIsNotEjectedAndAnEjectedOneIsTheLastResort) {
  start();
  eject();
  for (int i = 0; i < 10; ++i) {
    ASSERT_FALSE(failAttempt(call(), kUnavailable));
  }
  EXPECT_EQ(load(1).state, EndpointState::Up);

  observe(1, {.state = EndpointState::Down});
  const CallId last_hope = call();
  EXPECT_TRUE(isSent(last_hope));
  finish(last_hope);
  EXPECT_FALSE(isEjected());
}

TEST_F(FailoverTest, EjectionMovesTheCallsThatWaitThere) {
  start();
  const CallId lead = sharer(kStreamed);
  const CallId held = sharer(kStreamed);
  eject();
  EXPECT_TRUE(isSent(held));
  EXPECT_EQ(decision(held).endpoint, 1U);
  EXPECT_EQ(decision(lead).endpoint, 0U);
}

TEST_F(FailoverTest, ABurstThatIsRetriedIsGatedAgain) {
  start();
  const CallId lead = sharer(kStreamed);
  const CallId follower = sharer(kStreamed);
  ASSERT_TRUE(failAttempt(lead, kNeverSent));
  ASSERT_TRUE(failAttempt(follower, kNeverSent));
  EXPECT_TRUE(waits(follower));
  answer(lead);
  EXPECT_TRUE(isSent(follower));
  EXPECT_EQ(holds(follower).back().endpoint, 1U);
}

TEST_F(FailoverTest, RetriesAddAtMostAFifthToAStormBeyondTheReserve) {
  start();
  int retries = 0;
  for (int i = 0; i < 1000; ++i) {
    const CallId id = call();
    if (failAttempt(id, crashedOn(0))) {
      ++retries;
      finish(id, crashedOn(0));
    }
  }
  EXPECT_NEAR(retries, 32 + 0.2 * 1000, 1);
  EXPECT_EQ(router_->load().counters.retries_denied, 1000 - retries);
  EXPECT_TRUE(failAttempt(call(), kNeverSent));
}

TEST_F(FailoverTest, AQueuedCallStaysIfItsFallbackIsDownAndThenExpiresOnTime) {
  config_.endpoints[0].max_in_flight = 1;
  route().fallback[0].after = 2s;
  start();
  observe(1, {.state = EndpointState::Down});
  call();
  const CallId queued = call();
  pass(60s - 1us);
  EXPECT_TRUE(waits(queued));
  pass(1us);
  EXPECT_EQ(decision(queued).refusal, Code::QueueTimeout);
}

TEST_F(FailoverTest, AFullQueueOverflowsOnlyToAFallbackThatHasAfter) {
  config_.endpoints[0].max_in_flight = 1;
  route().queue.max_waiting = 0;
  start();
  call();
  EXPECT_EQ(decision(call()).refusal, Code::EngineBusy);
  route().fallback[0].after = 2s;
  configureByPosition(*router_, config_);
  const CallId overflow = call();
  EXPECT_TRUE(isSent(overflow));
  EXPECT_EQ(decision(overflow).endpoint, 1U);
}

TEST_F(FailoverTest, APauseSendsCallsToTheFallbackUnlessItIsShorterThanAfter) {
  route().fallback[0].after = 2s;
  start();
  failOver(rateLimited(3s));
  EXPECT_EQ(decision(call()).endpoint, 1U);
  pass(2s);
  const CallId patient = call();
  EXPECT_EQ(waiting(Code::UpstreamRateLimit), 1U);
  pass(1s);
  EXPECT_TRUE(isSent(patient));
  EXPECT_EQ(decision(patient).endpoint, 0U);
}

TEST_F(FailoverTest, WhenAllArePausedCallsWaitForTheShortestPause) {
  route().fallback.clear();
  route().endpoints = {0, 1};
  start();
  for (const CallId id : {call(), call()}) {
    finish(id, rateLimited(decision(id).endpoint == 0U ? 300s : 2s));
  }
  const std::array queued{call(), call(), call()};
  pass(2s);
  for (const CallId id : queued) {
    EXPECT_TRUE(isSent(id));
    finish(id);
  }
}

TEST_F(FailoverTest, OneLostConnectionIsOneStrike) {
  start();
  for (int stream = 0; stream < 10; ++stream) {
    failOver(failure({.code = Code::UpstreamTruncated, .repeated = stream > 0}));
  }
  EXPECT_FALSE(isEjected());
}

TEST_F(FailoverTest, PermitsHalveOnceForEachRoundAndComeBackWithSuccessesOrTime) {
  route().fallback.clear();
  start();
  std::vector<CallId> burst(16);
  std::ranges::generate(burst, [this] { return call(); });
  for (size_t i = 0; i < burst.size(); ++i) {
    finish(burst[i], i < 10 ? rateLimited() : Outcome());
  }
  EXPECT_EQ(load().permits, 8U);
  finish(call());
  EXPECT_EQ(load().permits, 9U);
  finish(call(), rateLimited());
  EXPECT_EQ(load().permits, 1U);

  call();
  const CallId queued = call();
  EXPECT_EQ(waiting(Code::UpstreamRateLimit), 1U);
  pass(1min - 2us);
  EXPECT_TRUE(isSent(queued));
  EXPECT_EQ(load().permits, 256U);
}

TEST_F(FailoverTest, ARemovedEndpointIsForgottenOnlyWhenItHasNoWork) {
  start();
  const CallId running = call();
  config::Config smaller;
  smaller.endpoints = {config_.endpoints[1]};
  router_->configure(unowned(smaller), {{{1, smaller.endpoints[0]}}});
  EXPECT_EQ(load(1).state, EndpointState::Draining);
  EXPECT_TRUE(router_->dropUnused().empty());
  finish(running, rateLimited(1s));
  EXPECT_EQ(router_->dropUnused(), std::vector<EndpointId>{0});
  pass(500ms); // For the watchdog's last look.
  EXPECT_FALSE(router_->nextDeadline());
}

TEST(OutcomeTest, AFailedAttemptIsNotBilledBecauseItsClientLeft) {
  const Reply reply;
  const auto left_after = [&reply](std::optional<UpstreamError> error) {
    return Outcome{.reason = Code::ClientLeft, .reply = &reply, .error = std::move(error)};
  };
  EXPECT_FALSE(left_after(kUnavailable.error).mayHaveWorked());
  EXPECT_FALSE(left_after(kNeverSent.error).mayHaveWorked());
  EXPECT_TRUE(left_after(UpstreamError{.code = Code::UpstreamTimeout}).mayHaveWorked());
  EXPECT_TRUE(left_after(UpstreamError{.status = 200}).mayHaveWorked());
  EXPECT_TRUE(left_after(std::nullopt).mayHaveWorked());
}

TEST_F(FailoverTest, EstimatedOutputStopsAtAFailureThoughTheCallEndsLater) {
  route().fallback.clear();
  start();
  const Reply nothing;
  const auto estimate_after = [&](const UpstreamError& error) {
    const CallId id = call();
    pass(100ms);
    for (int asked = 0; asked < 2; ++asked) { // Before and after a translation.
      router_->retry(id, decision(id).generation, error);
      pass(400ms);
    }
    finish(id, {.reason = error.code, .reply = &nothing, .error = error});
    return decision(id).estimated_usage.value().output_tokens;
  };
  // A token is assumed to take 2 ms.
  EXPECT_EQ(estimate_after({.code = Code::UpstreamTimeout}), 50);
  // An attempt that is only given up goes on.
  EXPECT_EQ(estimate_after({.code = Code::UpstreamTimeout, .is_given_up = true}), 450);
}

// The fallback has another API, so a retry there waits for a translation.
class TranslatedRetryTest : public FailoverTest {
protected:
  TranslatedRetryTest() {
    config_.endpoints[1].apis = {"messages"};
    route().fallback[0].model = "other";
  }

  Form fail(CallId id) {
    return router_->retry(id, decision(id).generation, kUnavailable.error.value())
        .form_for_retry.value();
  }

  void retryIn(CallId id, const Form& form) {
    router_->translated(id, form, tryRead(ask("short", "q"), form.api).value());
    ASSERT_TRUE(failAttempt(id, kUnavailable));
  }

  CallId failOverAtOnce() {
    const CallId id = call();
    retryIn(id, fail(id));
    return id;
  }
};

TEST_F(TranslatedRetryTest, TheTranslationTakesNothingFromMaxWait) {
  config_.endpoints[1].max_in_flight = 1;
  start();
  ASSERT_TRUE(isSent(failOverAtOnce()));
  const CallId queued = call();
  pass(1s);
  const Form form = fail(queued);
  pass(400ms);
  retryIn(queued, form);
  pass(59s - 1us);
  EXPECT_TRUE(waits(queued));
  pass(1us);
  EXPECT_EQ(decision(queued).refusal, Code::QueueTimeout);
}

TEST_F(TranslatedRetryTest, ASuccessDuringTheTranslationOutdatesTheFailure) {
  start();
  const CallId id = call();
  const Form form = fail(id);
  finish(call());
  pass(400ms);
  retryIn(id, form);
  failOverAtOnce();
  failOverAtOnce();
  EXPECT_FALSE(isEjected());
  failOverAtOnce();
  EXPECT_TRUE(isEjected());
}

} // namespace
} // namespace warmgate::router
