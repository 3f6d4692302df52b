#include <gmock/gmock.h>

#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class HotPrefixesTest : public Scenario {
protected:
  void serve(char letter, int calls, EndpointId place = 0) {
    for (EndpointId endpoint = 0; endpoint < config_.endpoints.size(); ++endpoint) {
      router_->setDraining(endpoint, endpoint != place);
    }
    for (int call = 0; call < calls; ++call) {
      pass(1s);
      const CallId id = sharer(kStreamed, letter);
      answer(id);
      finish(id);
    }
  }
};

TEST_F(HotPrefixesTest, TheHottestComesFirstAndIsWarmWhereItWasServed) {
  addEndpoints(3);
  route().prewarm.rewarm = 0;
  start();
  serve('a', 1);
  EXPECT_THAT(router_->hotPrefixes(), IsEmpty());
  serve('b', 3, 1);
  serve('c', 6, 2);

  const std::vector<PrefixLoad> hot = router_->hotPrefixes();
  ASSERT_EQ(hot.size(), 2U);
  EXPECT_NEAR(hot[0].heat, 5, 0.1);
  EXPECT_NEAR(hot[1].heat, 2, 0.1);
  EXPECT_NEAR(static_cast<double>(hot[0].tokens), kShared / 4.0, kBlockBytes / 4.0);
  EXPECT_THAT(hot[0].warm_at, ElementsAre(2));
  EXPECT_THAT(hot[1].warm_at, ElementsAre(1));
}

TEST_F(HotPrefixesTest, ARestartOrItsLifetimeMakesItColdAndTimeForgetsIt) {
  route().prewarm.rewarm = 0;
  start();
  serve('a', 9);
  pass(1s);
  observe(0, {.restarted = true});
  EXPECT_THAT(router_->hotPrefixes().at(0).warm_at, IsEmpty());
  serve('a', 1);
  pass(4min);
  EXPECT_THAT(router_->hotPrefixes().at(0).warm_at, ElementsAre(0));
  pass(2min);
  EXPECT_THAT(router_->hotPrefixes().at(0).warm_at, IsEmpty());
  pass(1h);
  EXPECT_THAT(router_->hotPrefixes(), IsEmpty());
}

TEST_F(HotPrefixesTest, TheListIsBoundedAndAHotterPrefixTakesAPlace) {
  start();
  for (char letter = 'a'; letter < 'z'; ++letter) {
    serve(letter, 2);
  }
  serve('z', 6);
  const std::vector<PrefixLoad> hot = router_->hotPrefixes();
  EXPECT_EQ(hot.size(), 16U);
  EXPECT_NEAR(hot[0].heat, 5, 0.1);
}

TEST_F(HotPrefixesTest, TimeWaitedCountsTheWaitsThatGoOn) {
  start();
  const CallId lead = sharer(kStreamed);
  sharer();
  pass(1s);
  sharer();
  pass(2s);
  constexpr auto kHeld = static_cast<size_t>(journal::Code::PrefixHeld);
  EXPECT_EQ(router_->load().waited[kHeld], 5'000'000U);
  answer(lead);
  pass(7s);
  EXPECT_EQ(router_->load().waited[kHeld], 5'000'000U);
}

TEST(Histogram, AQuantileIsPlacedWithinItsBucket) {
  Histogram times;
  EXPECT_EQ(times.quantile(0.9), std::nullopt);
  times.add(3s);
  const Histogram earlier = times;
  for (int i = 0; i < 10; ++i) {
    times.add(60ms);
  }
  EXPECT_EQ(times.since(earlier).quantile(0.9), 95ms);
  EXPECT_EQ(times.quantile(1), 5s);
  times.add(1h);
  EXPECT_EQ(times.quantile(1), 10min);
}

} // namespace
} // namespace warmgate::router
