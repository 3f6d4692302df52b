#include <fstream>

#include <unistd.h>

#include "tests/router/mesh.h"
#include "tests/router/scenario.h"
#include "tests/router/virtual_fleet.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using journal::Code;

constexpr size_t kSessionBytes = 120'000;
constexpr size_t kTwoSessionsTokens = 80'000;

std::string turnOf(char session, size_t number, const std::string& settings = kStreamed) {
  std::string messages = message("user", std::string(kSessionBytes, session));
  for (size_t turn = 1; turn < number; ++turn) {
    messages += "," + message("assistant", "yes") + "," + message("user", "more");
  }
  return chat(messages, settings);
}

class SessionsTest : public Scenario {
protected:
  SessionsTest() { config_.endpoints[0].cache.tokens = kTwoSessionsTokens; }

  // These sessions have had a turn and been evicted. Returns the two calls that fill the cache.
  std::array<CallId, 2> crowdOut(std::string_view sessions) {
    start();
    for (const char session : std::string(sessions) + "x") {
      finish(arrive(turnOf(session, 1, "")));
      pass(1s);
    }
    const CallId first = arrive(turnOf('y', 1, ""));
    pass(1s);
    return {first, arrive(turnOf('z', 1, ""))};
  }

  bool isPaused(CallId id) const {
    return router_->statusOf(id).value().waits_for == Code::SessionPaused;
  }

  Duration timeUntilSent(CallId id) {
    while (!isSent(id)) {
      pass(100ms);
    }
    return decision(id).waited(Code::SessionPaused);
  }
};

TEST_F(SessionsTest, AnIdleSessionGivesUpItsRoom) {
  const auto running = crowdOut("a");
  const CallId paused = arrive(turnOf('a', 2));
  pass(10s);
  const Reply reply;
  std::ranges::for_each(running, [&](CallId id) { finish(id, {.reply = &reply}); });
  pass(2s);
  EXPECT_TRUE(isPaused(paused)) << "they are expected back within the usual three seconds";
  pass(2s);
  EXPECT_TRUE(isSent(paused));
}

TEST_F(SessionsTest, APauseLastsAtMostFourMinutesAndIsNoPartOfMaxWait) {
  config_.endpoints[0].max_in_flight = 2;
  const auto running = crowdOut("a");
  const CallId paused = arrive(turnOf('a', 2));
  pass(4min + 59s);
  EXPECT_EQ(waiting(Code::EngineBusy), 1U);
  finish(running[0]);
  EXPECT_EQ(timeUntilSent(paused), 4min);
}

TEST_F(SessionsTest, AnUnstreamedCallIsPausedForHalfOfKeepalive) {
  crowdOut("a");
  EXPECT_EQ(timeUntilSent(arrive(turnOf('a', 2, ""))), 22'500ms);
}

TEST_F(SessionsTest, APauseLeavesTimeForTheSlo) {
  route().slo_ttft = 1h;
  route().sessions.max_pause = 2h;
  crowdOut("a");
  const Duration paused = timeUntilSent(arrive(turnOf('a', 2)));
  EXPECT_GT(paused, 10min);
  EXPECT_LT(paused, 30min);
}

TEST_F(SessionsTest, PriorityGoesFirstAndKeysTakeTurns) {
  route().sessions.max_pause = 10h;
  const auto running = crowdOut("abcd");
  std::vector<CallId> calls;
  for (const auto& [session, key, priority] :
       {std::tuple('a', "one", 0), {'b', "one", 0}, {'c', "two", 0}, {'d', "high", 1}}) {
    qos_ = {testHasher().of(key), priority};
    calls.push_back(arrive(turnOf(session, 2)));
  }
  std::ranges::for_each(running, [this](CallId id) { finish(id); });
  std::vector<Duration> pauses;
  for (const size_t next : {3, 0, 2, 1}) {
    pauses.push_back(timeUntilSent(calls[next]));
    finish(calls[next]);
  }
  EXPECT_EQ(std::ranges::adjacent_find(pauses, std::greater_equal()), pauses.end());
}

TEST_F(SessionsTest, AWarmTurnGoesOnUntilTheWorkingSetOutgrowsTheCache) {
  route().prewarm.mode = config::GateMode::Off;
  crowdOut("a");
  ASSERT_TRUE(isPaused(arrive(turnOf('a', 2))));
  pass(4s);
  EXPECT_TRUE(isSent(arrive(turnOf('y', 2))));
  EXPECT_TRUE(isSent(arrive(turnOf('n', 1)))) << "a first turn is never paused";
  EXPECT_TRUE(isPaused(arrive(turnOf('z', 2))));
  EXPECT_TRUE(isSent(arrive(turnOf('y', 3)))) << "one session is enough to make room";
}

TEST_F(SessionsTest, ARewrittenPromptIsATurnOnlyByItsSessionsId) {
  session_ = testHasher().of("named");
  crowdOut("a");
  ASSERT_TRUE(isPaused(arrive(turnOf('a', 2))));
  EXPECT_TRUE(isPaused(arrive(turnOf('r', 1))));
  EXPECT_TRUE(isSent(arrive(ask("A sub-agent.", std::string(kSessionBytes / 3, 's')))));
  session_ = testHasher().of("a batch job");
  EXPECT_TRUE(isSent(arrive(turnOf('b', 1))));
  EXPECT_TRUE(isSent(arrive(turnOf('c', 1))));
  session_.reset();
  EXPECT_TRUE(isSent(arrive(turnOf('s', 1))));
}

TEST_F(SessionsTest, OnlyALongSessionOfALowerPriorityYieldsItsRoom) {
  route().prewarm.mode = config::GateMode::Off;
  crowdOut("a");
  qos_ = {testHasher().of("high"), 1};
  const CallId high = arrive(turnOf('a', 2));
  qos_ = {};
  const std::string opening = message("user", std::string(3000, 'c'));
  finish(arrive(chat(opening)));
  finish(arrive(chat(opening + "," + message("assistant", "yes"))));
  pass(3s);
  EXPECT_TRUE(isPaused(high));
  arrive(turnOf('z', 2));
  pass(1s);
  EXPECT_TRUE(isSent(high));
}

TEST_F(SessionsTest, OneModelsLineDoesNotHoldUpAnothers) {
  addEndpoints(2);
  config_.endpoints[1].cache.tokens = kTwoSessionsTokens;
  start();
  for (const auto& [endpoint, model] : {std::pair(0, "m"), {1, "n"}}) {
    observe(endpoint, {.models = std::make_shared<ModelNames>(ModelNames{model})});
  }
  const auto of_n = [](std::string body) { return body.replace(body.find("\"m\""), 3, "\"n\""); };
  for (const char session : {'a', 'x', 'y', 'z'}) {
    finish(arrive(of_n(turnOf(session, 1, ""))));
    const CallId id = arrive(turnOf(session, 1, ""));
    session < 'y' ? finish(id) : void();
    pass(1s);
  }
  const CallId first = arrive(turnOf('a', 2));
  const CallId second = arrive(of_n(turnOf('a', 2)));
  pass(10s);
  EXPECT_TRUE(isPaused(first));
  EXPECT_TRUE(isSent(second));
}

TEST_F(SessionsTest, OneEnginesLossesDoNotPauseAHealthyPool) {
  addEndpoints(2);
  config_.endpoints[1].cache.tokens = kTwoSessionsTokens;
  start();
  for (const auto& [endpoint, sessions] : {std::pair(0, "axyz"), {1, "YZ"}}) {
    router_->setDraining(endpoint, false);
    router_->setDraining(1 - endpoint, true);
    for (const char session : std::string_view(sessions)) {
      const CallId id = arrive(turnOf(session, 1, ""));
      session == 'a' || session == 'x' ? finish(id) : void();
      pass(1s);
    }
  }
  router_->setDraining(0, false);
  EXPECT_TRUE(isSent(arrive(turnOf('a', 2))));
}

TEST_F(SessionsTest, ALongAbsenceIsNoSignOfThrashing) {
  crowdOut("a");
  pass(1h);
  EXPECT_TRUE(isSent(arrive(turnOf('a', 2))));
}

TEST_F(SessionsTest, AMeteredEndpointPausesNothing) {
  config_.endpoints[0].metered = true;
  crowdOut("a");
  EXPECT_TRUE(isSent(arrive(turnOf('a', 2))));
}

TEST_F(SessionsTest, AShutdownOrAnOutageEndsAPause) {
  crowdOut("ab");
  const CallId first = arrive(turnOf('a', 2));
  observe(0, {journal::EndpointState::Down});
  pass(1s);
  EXPECT_EQ(router_->statusOf(first).value().waits_for, Code::EngineUnavailable);

  crowdOut("cd");
  const CallId second = arrive(turnOf('c', 2));
  ASSERT_TRUE(isPaused(second));
  router_->drain();
  deliver();
  EXPECT_TRUE(isSent(second));
}

TEST(Sessions, AGatewayKnowsTheRoomThatItsPeersHaveTaken) {
  config::Config config;
  config.endpoints.push_back({.name = "a", .cache = {.tokens = kTwoSessionsTokens}});
  config.routes.push_back({.model = "m", .endpoints = {0}, .prewarm = {config::GateMode::Off}});
  Mesh mesh(config, 2);
  for (const char session : {'a', 'x', 'y', 'z'}) {
    mesh.pass(1s);
    const CallId id = mesh.arrive(0, turnOf(session, 1, ""));
    mesh.finish(id);
    mesh.sync();
  }
  const CallId elsewhere = mesh.arrive(1, turnOf('a', 2));
  EXPECT_EQ(mesh.router(1).statusOf(elsewhere).value().waits_for, Code::SessionPaused);
}

TEST(Sessions, TheTimeThatAPeersCallQueuedIsNoAbsence) {
  config::Config config;
  config.endpoints.push_back({.name = "a", .cache = {.tokens = kTwoSessionsTokens}});
  config.routes.push_back({.model = "m", .endpoints = {0}, .prewarm = {config::GateMode::Off}});
  Mesh mesh(config, 2);
  std::vector<CallId> calls;
  for (const char session : {'a', 'x', 'y', 'z'}) {
    calls.push_back(mesh.arrive(0, turnOf(session, 1, "")));
    mesh.sync();
  }
  mesh.pass(1h);
  mesh.finish(calls[0]);
  mesh.sync();
  mesh.pass(1s);
  const CallId elsewhere = mesh.arrive(1, turnOf('a', 2));
  EXPECT_EQ(mesh.router(1).statusOf(elsewhere).value().waits_for, Code::SessionPaused);
}

// Closed loops on two simulated engines, each of which keeps about eight sessions.
class SessionFleet : public testing::Test {
protected:
  SessionFleet() {
    std::ofstream file(path_);
    file << R"({"requests":[)";
    for (int turn = 0; turn < 20; ++turn) {
      file << (turn > 0 ? "," : "") << R"({"out":16,"think_time":)" << 1 + turn % 3
           << R"(,"hash_ids":[0)";
      for (int block = 1; block < 40 + turn; ++block) {
        file << ',' << block;
      }
      file << "]}";
    }
    file << "]}";
  }
  ~SessionFleet() override { std::filesystem::remove(path_); }

  VirtualFleet::Figures run(size_t agents, bool admission,
                            config::EngineKind kind = config::EngineKind::Vllm) {
    return VirtualFleet(2, engine_, {.sessions = {admission}}, kind).run(workload(agents));
  }

  trial::WorkloadOptions workload(size_t agents) const {
    return {.kind = trial::WorkloadKind::Agents,
            .requests = 9999,
            .trace = path_,
            .agents = agents,
            .sessions = agents};
  }

  const sim::Options engine_{
      .engine = sim::EngineKind::Vllm, .cache_tokens = 28'000, .prefill_rate = 4000};

private:
  const std::filesystem::path path_ = testing::TempDir() + "session-" + std::to_string(getpid());
};

TEST_F(SessionFleet, WhereAllFitNoneIsPaused) {
  EXPECT_EQ(run(12, true).paused, 0U);
}

TEST_F(SessionFleet, AdmissionEndsThrashingWhetherOrNotTheEngineTellsItsSize) {
  const auto thrashing = run(32, false);
  EXPECT_LT(thrashing.hit_share, 0.3);
  for (const auto kind : {config::EngineKind::Vllm, config::EngineKind::Generic}) {
    const auto admitted = run(32, true, kind);
    EXPECT_GT(admitted.hit_share, 0.6);
    EXPECT_LT(admitted.duration * 14, thrashing.duration * 10);
    EXPECT_EQ(admitted.refused, 0U);
  }
}

TEST_F(SessionFleet, HitsShowAHostTierThatTheEngineDoesNotReport) {
  VirtualFleet fleet(2, engine_, {});
  sim::Options tiered = engine_;
  tiered.cache_tokens *= 3;
  fleet.replace(0, tiered);
  fleet.replace(1, tiered);
  EXPECT_LT(fleet.run(workload(32)).paused, 32U);
  EXPECT_GT(fleet.load().endpoints[0].cache_tokens, 3 * engine_.cache_tokens / 2);
}

} // namespace
} // namespace warmgate::router
