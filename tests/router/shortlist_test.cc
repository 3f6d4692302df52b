// Placement on a route that is too large for every endpoint to be weighed.
#include <numeric>
#include <set>

#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using Places = std::set<EndpointId>;

constexpr size_t kEndpoints = 200;

class ShortlistTest : public Scenario {
protected:
  ShortlistTest() { addEndpoints(kEndpoints); }

  static std::string about(size_t topic, const std::string& question = "q") {
    return ask(std::to_string(topic) + std::string(2000, 't'), question);
  }

  EndpointId serve(const std::string& body) {
    pass(1s);
    const CallId id = arrive(body);
    const EndpointId place = placeOf(id);
    finish(id);
    return place;
  }

  static HealthReport listing(const std::string& model) {
    return {.engine = config::EngineKind::Vllm,
            .models = std::make_shared<ModelNames>(ModelNames{model})};
  }
};

TEST_F(ShortlistTest, ConversationsSpreadAndEachStaysWhereItIs) {
  start();
  const auto turn = [](size_t topic, const std::string& more) {
    return chat(message("user", std::to_string(topic) + std::string(3000, 't')) + more);
  };
  std::vector<EndpointId> homes;
  for (size_t topic = 0; topic < kEndpoints; ++topic) {
    homes.push_back(serve(turn(topic, "")));
  }
  EXPECT_GT(Places(homes.begin(), homes.end()).size(), kEndpoints / 2);
  for (size_t topic = 0; topic < homes.size(); ++topic) {
    EXPECT_EQ(serve(turn(topic, "," + message("user", "And then?"))), homes[topic]);
  }
}

TEST_F(ShortlistTest, ABurstGathersBehindOneGate) {
  start();
  const EndpointId place = placeOf(sharer(kStreamed));
  for (int i = 0; i < 7; ++i) {
    EXPECT_EQ(placeOf(sharer(kStreamed)), place);
  }
  EXPECT_EQ(waiting(journal::Code::PrefixHeld), 7U);
}

TEST_F(ShortlistTest, SeparateGatewaysAgreeWhateverTheOrderOfTheirEndpoints) {
  const auto homes = [this] {
    start();
    std::vector<std::string> names;
    for (size_t topic = 0; topic < 8; ++topic) {
      names.push_back(config_.endpoints[serve(about(topic))].name);
    }
    return names;
  };
  const std::vector<std::string> first = homes();
  std::ranges::reverse(config_.endpoints);
  EXPECT_EQ(homes(), first);
}

TEST_F(ShortlistTest, EqualShortCallsReachTheWholeRoute) {
  start();
  std::map<EndpointId, size_t> calls;
  for (size_t i = 0; i < 3 * kEndpoints; ++i) {
    EXPECT_LE(++calls[placeOf(arrive(ask("Be brief.", "Hello")))], 5U);
  }
  EXPECT_EQ(calls.size(), kEndpoints);
}

TEST_F(ShortlistTest, TheyDoSoEvenIfAnEndpointThatTheyDrawIsDown) {
  start();
  observe(serve(ask("Be brief.", "Hello")), {.state = journal::EndpointState::Down});
  Places places;
  for (size_t i = 0; i < 3 * kEndpoints; ++i) {
    places.insert(placeOf(arrive(ask("Be brief.", "Hello"))));
  }
  EXPECT_EQ(places.size(), kEndpoints - 1);
}

TEST_F(ShortlistTest, RoundRobinAndLeastLoadGiveEachEndpointItsTurn) {
  for (const config::Policy policy : {config::Policy::RoundRobin, config::Policy::LeastLoad}) {
    route().policy = policy;
    start();
    std::vector<size_t> calls(kEndpoints);
    for (size_t i = 0; i < 2 * kEndpoints; ++i) {
      ++calls[placeOf(arrive(ask("Be brief.", "Hello")))];
    }
    EXPECT_EQ(calls, std::vector<size_t>(kEndpoints, 2));
  }
}

TEST_F(ShortlistTest, TheOneEndpointThatIsUpIsFound) {
  start({.state = journal::EndpointState::Down});
  observe(123, {});
  for (size_t topic = 0; topic < 8; ++topic) {
    EXPECT_EQ(serve(about(topic)), 123U);
  }
}

TEST_F(ShortlistTest, OnceAnEndpointListsTheModelThoseThatDoNotArePassedOver) {
  start(listing("another"));
  EXPECT_NE(serve(about(1)), serve(about(2)));
  observe(77, listing("m"));
  for (size_t topic = 0; topic < 8; ++topic) {
    EXPECT_EQ(serve(about(topic)), 77U);
  }
}

TEST_F(ShortlistTest, AHolderThatAReloadHasTakenOffTheRouteIsNotChosen) {
  start();
  const EndpointId home = serve(about(1));
  std::erase(route().endpoints, home);
  configureByPosition(*router_, config_);
  EXPECT_NE(serve(about(1, "again")), home);
}

} // namespace
} // namespace warmgate::router
