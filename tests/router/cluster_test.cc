#include <random>

#include <gtest/gtest.h>

#include "tests/router/mesh.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::EngineKind;
using journal::Code;
using journal::Ending;
using journal::Verdict;
using journal::WarmerKind;

config::Config fleetOf(size_t endpoints) {
  config::Config config{.cluster = config::Cluster()};
  config.routes.push_back({.model = "m", .prewarm = {.rewarm = 0}});
  for (EndpointId id = 0; id < endpoints; ++id) {
    config.endpoints.push_back({.name = "engine-" + std::to_string(id)});
    config.routes[0].endpoints.push_back(id);
  }
  return config;
}

std::string sharer(size_t number, const std::string& settings = kStreamed, char letter = 's') {
  return ask(std::string(20'000, letter), std::to_string(number), settings);
}

TEST(Cluster, TheFirstClaimLeadsAndTheOtherGatewaysWaitForIt) {
  Mesh mesh(fleetOf(1), 2);
  const CallId first = mesh.arrive(0, sharer(0));
  const CallId second = mesh.arrive(1, sharer(1));
  const CallId local = mesh.arrive(0, sharer(2));
  mesh.pass(1ms);
  mesh.sync();
  ASSERT_TRUE(mesh.isSent(first));
  EXPECT_EQ(mesh[first].decision.lease_wait, 1ms);
  EXPECT_EQ(mesh[first].decision.waits, journal::WaitTimes());
  EXPECT_TRUE(mesh[first].holds.empty());
  EXPECT_FALSE(mesh.isSent(second));

  mesh.pass(2s);
  mesh.answer(first);
  mesh.sync();
  ASSERT_TRUE(mesh.isSent(second));
  const Hold& hold = mesh[second].holds.at(0);
  EXPECT_EQ(std::tuple(hold.warmer, hold.ended, hold.waited),
            std::tuple(WarmerKind::Peer, Ending::Answered, Duration(2s)));
  EXPECT_EQ(std::tuple(hold.peer_run, hold.warmer_call), std::tuple("run0", first));
  EXPECT_EQ(hold.warm_id, mesh[local].holds.at(0).warm_id);

  const CallId warm = mesh.arrive(1, sharer(3));
  EXPECT_TRUE(mesh.isSent(warm));
  EXPECT_EQ(mesh[warm].decision.gate, Verdict::Warm);
}

TEST(Cluster, ALoneCallWaitsATwentiethOfItsPrefillAtMost) {
  Mesh mesh(fleetOf(1), 1, {.engine = EngineKind::Vllm});
  const CallId lone = mesh.arrive(0, sharer(0)); // 5,000 tokens, at an assumed 10,000 a second.
  mesh.pass(1s);
  EXPECT_TRUE(mesh.isSent(lone));
  EXPECT_EQ(mesh[lone].decision.gate, Verdict::Lone);
  EXPECT_NEAR(static_cast<double>(mesh[lone].decision.lease_wait.count()), 25'000, 100);
  EXPECT_EQ(mesh.router(0).load().counters.leases_unanswered, 1U);

  mesh.router(0).setSharing(Sharing::Events);
  EXPECT_TRUE(mesh.isSent(mesh.arrive(0, sharer(0, kStreamed, 't'))));
}

TEST(Cluster, AGatewayThatChoseAnotherEndpointFollowsTheFirstClaim) {
  for (const EngineKind kind : {EngineKind::Generic, EngineKind::Vllm}) {
    Mesh mesh(fleetOf(2), 2, {.engine = kind});
    const CallId first = mesh.arrive(0, sharer(0));
    const EndpointId chosen = mesh[first].decision.endpoint.value();
    mesh.router(1).setDraining(chosen, true);
    const std::array others{mesh.arrive(1, sharer(1)), (mesh.pass(1ms), mesh.arrive(1, sharer(2)))};
    ASSERT_NE(mesh[others[0]].decision.endpoint, chosen);
    mesh.router(1).setDraining(chosen, false);
    mesh.sync();
    for (const CallId other : others) {
      EXPECT_EQ(mesh.isSent(other), kind == EngineKind::Vllm);
    }
    mesh.answer(first);
    mesh.sync();
    for (const CallId other : others) {
      EXPECT_TRUE(mesh.isSent(other));
      EXPECT_EQ(mesh[other].decision.endpoint, chosen);
    }
  }
}

TEST(Cluster, WhenALeaseExpiresOneWaiterTakesOver) {
  Mesh mesh(fleetOf(1), 3);
  const std::array calls{mesh.arrive(0, sharer(0)), mesh.arrive(1, sharer(1)),
                         mesh.arrive(2, sharer(2))};
  mesh.sync();
  for (const size_t gateway : {1, 2}) {
    mesh.router(gateway).forgetPeer(0);
    mesh.deliver(gateway);
  }
  mesh.sync();
  EXPECT_EQ(mesh[calls[1]].holds.at(0).ended, Ending::Abandoned);
  EXPECT_TRUE(mesh.isSent(calls[1]));
  EXPECT_FALSE(mesh.isSent(calls[2]));
}

TEST(Cluster, HistorySaysWhereAPrefixWentButNotThatItIsWarm) {
  Mesh mesh(fleetOf(8), 2);
  mesh.router(0).setSharing(Sharing::Events);
  for (EndpointId id = 0; id < 8; ++id) {
    mesh.router(0).setDraining(id, id != 5);
  }
  mesh.finish(mesh.arrive(0, sharer(0)));
  while (mesh.read(1, true)) {
  }
  const CallId next = mesh.arrive(1, sharer(1));
  EXPECT_EQ(mesh[next].decision.endpoint, 5U);
  EXPECT_EQ(mesh[next].decision.gate, Verdict::Lone);
}

TEST(Cluster, AClaimKeepsItsPermit) {
  config::Config config = fleetOf(1);
  config.endpoints[0].max_in_flight = 1;
  Mesh mesh(config, 1);
  const CallId first = mesh.arrive(0, sharer(0));
  const CallId second = mesh.arrive(0, sharer(1, kStreamed, 't'));
  mesh.sync();
  EXPECT_TRUE(mesh.isSent(first));
  mesh.finish(first);
  mesh.sync();
  EXPECT_TRUE(mesh.isSent(second));
  EXPECT_EQ(mesh.router(0).load().counters.leases_granted, 2U);
}

TEST(Cluster, AtAProviderCallsWaitOnlyForABreakpointThatThePeerWrites) {
  config::Config config = fleetOf(1);
  config.endpoints[0].engine = EngineKind::Anthropic;
  config.endpoints[0].metered = true;
  const auto body = [](char letter, bool marked) {
    return R"({"model":"m","stream":true,"system":[{"type":"text","text":")" +
           std::string(20'000, letter) +
           (marked ? R"(","cache_control":{"type":"ephemeral"}})" : "\"}") + R"(],"messages":[)" +
           message("user", "?") + "]}";
  };
  Mesh mesh(config, 2, {.engine = EngineKind::Anthropic});
  for (const bool marked : {true, false}) {
    const char letter = marked ? 'a' : 'b';
    mesh.arrive(0, body(letter, marked), Api::Messages);
    const CallId second = mesh.arrive(1, body(letter, true), Api::Messages);
    mesh.sync();
    EXPECT_EQ(mesh.isSent(second), !marked);
  }
}

TEST(Cluster, NoPrewarmEndsAtABreakpointThatOnlyAPeerHas) {
  config::Config config = fleetOf(1);
  config.endpoints[0].engine = EngineKind::Anthropic;
  config.endpoints[0].metered = true;
  config.routes[0].prewarm.mark = false;
  const std::string marker = R"(,"cache_control":{"type":"ephemeral"})";
  const auto body = [](const std::string& on_system, const std::string& question,
                       const std::string& on_question) {
    return R"({"model":"m","system":[{"type":"text","text":")" + std::string(20'000, 's') + '"' +
           on_system + R"(}],"messages":[{"role":"user","content":[{"type":"text","text":")" +
           question + '"' + on_question + "}]}]}";
  };
  Mesh mesh(config, 2, {.engine = EngineKind::Anthropic});
  mesh.arrive(0, body(marker, "a", ""), Api::Messages);
  mesh.sync();
  mesh.pass(1min); // The peer's unstreamed call is no longer worth a wait.
  const std::array calls{mesh.arrive(1, body("", "b", marker), Api::Messages),
                         mesh.arrive(1, body("", "c", marker), Api::Messages)};
  mesh.sync();
  mesh.pass(1s);
  for (const CallId call : calls) {
    EXPECT_TRUE(mesh.isSent(call));
    EXPECT_EQ(mesh[call].holds.size(), 0U);
  }
}

// However arrivals and readings interleave, each endpoint gets one warmer.
TEST(Cluster, ABurstHasOneWarmerOnEachEndpoint) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    config::Config config = fleetOf(1 + seed % 4);
    const bool always = seed % 5 == 0;
    const bool streamed = seed % 3 != 0;
    config.routes[0].prewarm.mode = always ? config::GateMode::Always : config::GateMode::Auto;
    Mesh mesh(config, 3);
    while (mesh.calls.size() < 24) {
      if (random() % 2 == 0) {
        mesh.arrive(random() % 3, sharer(mesh.calls.size(), streamed ? kStreamed : ""));
      } else {
        mesh.read(random() % 3);
      }
      mesh.pass(10us);
    }
    mesh.sync();
    std::map<EndpointId, size_t> sent;
    std::map<EndpointId, size_t> prewarms;
    for (const auto& [id, call] : mesh.calls) {
      sent[call.decision.endpoint.value()] += mesh.isSent(id) ? 1 : 0;
    }
    for (const Mesh::Prewarm& prewarm : mesh.prewarms) {
      ++prewarms[prewarm.endpoint];
    }
    for (const auto& [endpoint, calls] : sent) {
      ASSERT_EQ(prewarms[endpoint] + (streamed || always ? calls : 0), 1U) << "seed " << seed;
      ASSERT_LE(calls, 1U) << "seed " << seed;
    }
  }
}

void doSomething(Mesh& mesh, std::mt19937& random, size_t endpoints) {
  const size_t gateway = random() % mesh.size();
  const auto draw = random() % 100;
  auto call = mesh.calls.begin();
  std::advance(call, random() % (mesh.calls.size() + 1));
  const bool has_call = call != mesh.calls.end();
  const bool is_sent = has_call && mesh.isSent(call->first);
  if (draw < 20) {
    const auto letter = static_cast<char>('a' + random() % 12);
    mesh.arrive(gateway, sharer(random(), random() % 2 == 0 ? kStreamed : "", letter));
  } else if (draw < 60) {
    mesh.read(gateway);
  } else if (draw < 68 && is_sent) {
    mesh.answer(call->first);
  } else if (draw < 80 && has_call) {
    const Code failure = is_sent && draw % 2 == 0 ? Code::UpstreamError : Code::ClientLeft;
    mesh.finish(call->first,
                {.reason = is_sent && draw < 74 ? std::nullopt : std::optional(failure)});
  } else if (draw < 84 && !mesh.prewarms.empty()) {
    mesh.endPrewarm(draw % 2 == 0 ? Ending::Answered : Ending::Refused);
  } else if (draw == 84) {
    mesh.router(gateway).forgetPeer(random() % mesh.size());
  } else if (draw == 85) {
    mesh.router(gateway).setSharing(random() % 2 == 0 ? Sharing::Events : Sharing::Leases);
  } else if (draw == 86) {
    mesh.router(gateway).setDraining(random() % endpoints, random() % 3 == 0);
  } else if (draw == 87) {
    mesh.router(gateway).observe(random() % endpoints, {.restarted = true});
  } else {
    mesh.pass(Duration(random() % 100'000));
  }
  mesh.deliver(gateway);
}

TEST(Cluster, UnderFaultsPermitsHoldAndEveryLeaseEnds) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    config::Config config = fleetOf(1 + seed % 3);
    const size_t permits = 1 + seed % 7;
    for (config::Endpoint& endpoint : config.endpoints) {
      endpoint.max_in_flight = permits;
      endpoint.cache.release_delay = seed % 4 == 0 ? 50ms : 0ms;
      endpoint.metered = seed % 5 == 0;
    }
    Mesh mesh(config, 3);
    for (int step = 0; step < 600; ++step) {
      doSomething(mesh, random, config.endpoints.size());
      for (const EndpointLoad& load : mesh.router(step % 3).load().endpoints) {
        ASSERT_LE(load.running + load.prewarms, permits);
      }
    }
    while (!mesh.calls.empty() || !mesh.prewarms.empty()) {
      mesh.calls.empty() ? mesh.endPrewarm()
                         : mesh.finish(mesh.calls.begin()->first, {.reason = Code::ClientLeft});
    }
    mesh.pass(1h);
    mesh.sync();
    for (size_t gateway = 0; gateway < mesh.size(); ++gateway) {
      EXPECT_FALSE(mesh.router(gateway).nextDeadline());
      mesh.router(gateway).configure(std::make_shared<config::Config>(), {});
      EXPECT_EQ(mesh.router(gateway).dropUnused().size(), config.endpoints.size())
          << "one still has a call or a warmer";
    }
  }
}

} // namespace
} // namespace warmgate::router
