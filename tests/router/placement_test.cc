#include <set>

#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::EngineKind;
using Places = std::set<EndpointId>;

class PlacementTest : public Scenario {
protected:
  PlacementTest() { addEndpoints(4); }

  static std::string text(size_t topic, size_t bytes = kShared) {
    return std::to_string(topic) + std::string(bytes, 't');
  }

  // A call that is over before the next comes.
  EndpointId serve(const std::string& body, const Reply* reply = nullptr) {
    pass(1s);
    const CallId id = arrive(body);
    const EndpointId place = placeOf(id);
    finish(id, {.reply = reply});
    return place;
  }

  bool isPrewarming() const {
    return std::ranges::any_of(router_->load().endpoints, &EndpointLoad::prewarms);
  }

  static HealthReport listing(ModelNames names) {
    return {.engine = EngineKind::Vllm, .models = std::make_shared<ModelNames>(std::move(names))};
  }
};

TEST_F(PlacementTest, NewPrefixesSpreadAndEachStaysWhereItIs) {
  start();
  std::vector<EndpointId> homes;
  for (size_t topic = 0; topic < 32; ++topic) {
    homes.push_back(serve(ask(text(topic), "first")));
  }
  EXPECT_EQ(Places(homes.begin(), homes.end()).size(), 4U);
  for (size_t topic = 0; topic < homes.size(); ++topic) {
    EXPECT_EQ(serve(ask(text(topic), "second")), homes[topic]);
  }
}

TEST_F(PlacementTest, SeparateGatewaysAgreeWhateverTheOrderOfTheirEndpoints) {
  const auto homes = [this] {
    std::vector<std::string> names;
    for (size_t topic = 0; topic < 8; ++topic) {
      start();
      names.push_back(config_.endpoints[serve(ask(text(topic), "q"))].name);
    }
    return names;
  };
  const std::vector<std::string> first = homes();
  std::ranges::reverse(config_.endpoints);
  EXPECT_EQ(homes(), first);
}

TEST_F(PlacementTest, ACommonSystemPromptPinsNothingAndConversationsStay) {
  route().prewarm.mode = config::GateMode::Off;
  start();
  const auto opening = [](size_t topic) {
    return message("system", text(0)) + "," + message("user", text(topic));
  };
  std::vector<EndpointId> homes;
  for (size_t topic = 0; topic < 40; ++topic) {
    homes.push_back(serve(chat(opening(topic))));
  }
  EXPECT_EQ(Places(homes.begin(), homes.end()).size(), 4U);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty()) << "the gate is off";
  for (size_t topic = 0; topic < homes.size(); ++topic) {
    EXPECT_EQ(serve(chat(opening(topic) + "," + message("user", "and then?"))), homes[topic]);
  }
}

TEST_F(PlacementTest, APrefixGrowsOntoAnotherReplicaByOnePrewarm) {
  start();
  const EndpointId home = serve(ask(text(0), text(0)));
  for (size_t topic = 1; topic < 20 && !isPrewarming(); ++topic) {
    EXPECT_EQ(serve(ask(text(0), text(topic, kShared / 4))), home)
        << "no call pays for the new replica";
  }
  const PrewarmOrder order = beginPrewarm();
  EXPECT_EQ(order.cause, journal::PrewarmCause::Spread);
  EXPECT_NE(prewarm_endpoint_, home);
  EXPECT_NEAR(static_cast<double>(order.length), kShared, kBlockBytes);
}

TEST_F(PlacementTest, MeteredEndpointsShareALoadWithoutPaidPrewarms) {
  for (config::Endpoint& endpoint : config_.endpoints) {
    endpoint.engine = EngineKind::OpenAi;
    endpoint.metered = true;
  }
  start({.engine = EngineKind::OpenAi});
  Places places;
  for (size_t topic = 0; topic < 40; ++topic) {
    places.insert(serve(ask(text(0, 2 * kShared), text(topic))));
  }
  EXPECT_GT(places.size(), 1U);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
}

TEST_F(PlacementTest, AnIdleEngineIsPreferredToAMeteredEndpoint) {
  addEndpoints(2);
  config_.endpoints[1].engine = EngineKind::OpenAi;
  config_.endpoints[1].metered = true;
  start({.engine = EngineKind::Vllm});
  observe(1, {.engine = EngineKind::OpenAi});
  for (size_t topic = 0; topic < 8; ++topic) {
    EXPECT_EQ(serve(ask(text(topic), "q")), 0U);
  }
}

TEST_F(PlacementTest, AColdCallAvoidsQueuedPrefill) {
  start();
  Places places;
  for (size_t topic = 0; topic < 4; ++topic) {
    places.insert(placeOf(arrive(ask(text(topic), "q", kStreamed))));
  }
  EXPECT_EQ(places.size(), 4U);
}

TEST_F(PlacementTest, WhatACacheHasNoRoomForCountsAsGone) {
  addEndpoints(1);
  start({.engine = EngineKind::Vllm, .kv = KvReport{.tokens = 5 * kShared / 4}});
  const auto verdict = [this](size_t topic) {
    pass(1s);
    const CallId id = arrive(ask(text(topic), "q"));
    const auto gate = decision(id).gate;
    finish(id);
    return gate;
  };
  for (size_t topic = 0; topic < 8; ++topic) {
    verdict(topic);
  }
  EXPECT_EQ(verdict(6), journal::Verdict::Warm);
  EXPECT_EQ(verdict(1), journal::Verdict::Lone);
}

TEST_F(PlacementTest, ARunningCallKeepsItsPrefixInTheCache) {
  addEndpoints(1);
  start({.engine = EngineKind::Vllm, .kv = KvReport{.tokens = 5 * kShared / 4}});
  answer(arrive(ask(text(0), "q", kStreamed)));
  for (size_t topic = 1; topic < 20; ++topic) {
    serve(ask(text(topic), "q"));
  }
  EXPECT_EQ(decision(arrive(ask(text(0), "again"))).gate, journal::Verdict::Warm);
}

TEST_F(PlacementTest, ACacheSizeIsLearnedFromReportedMisses) {
  addEndpoints(1);
  start({.engine = EngineKind::Vllm});
  const Reply miss{.cost = {{kShared / 4, 1, 0}}};
  for (size_t topic = 0; topic < 16; ++topic) {
    serve(ask(text(topic), "q"), &miss);
  }
  EXPECT_EQ(router_->load().endpoints[0].cache_tokens, std::nullopt);
  serve(ask(text(6), "q"), &miss);
  EXPECT_NEAR(static_cast<double>(router_->load().endpoints[0].cache_tokens.value_or(0)),
              10 * kShared / 4.0, kShared / 2.0);
}

TEST_F(PlacementTest, AModelGoesOnlyWhereItIsListed) {
  start(listing({"base"}));
  observe(2, listing({"base", "m"}));
  for (size_t topic = 0; topic < 8; ++topic) {
    EXPECT_EQ(placeOf(arrive(ask(text(topic), "q"))), 2U);
  }
}

TEST_F(PlacementTest, RoundRobinTakesTurnsAndLeastLoadFillsTheGap) {
  route().policy = config::Policy::RoundRobin;
  start();
  std::vector<CallId> calls;
  for (EndpointId turn = 0; turn < 8; ++turn) {
    calls.push_back(arrive(ask("short", "q")));
    EXPECT_EQ(placeOf(calls.back()), turn % 4);
  }
  finish(calls[2]);
  route().policy = config::Policy::LeastLoad;
  EXPECT_EQ(placeOf(arrive(ask("short", "q"))), 2U);
}

} // namespace
} // namespace warmgate::router
