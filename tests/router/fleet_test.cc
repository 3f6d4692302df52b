// Placement under load. The figures are simulated, and do not depend on this machine's speed.
#include <gtest/gtest.h>

#include "tests/router/virtual_fleet.h"

namespace warmgate::router {
namespace {

using config::Policy;
using trial::WorkloadKind;

constexpr size_t kEngines = 4;

sim::Options vllm(size_t cache_tokens = 1'000'000) {
  return {.engine = sim::EngineKind::Vllm, .cache_tokens = cache_tokens};
}

TEST(Fleet, ItsCachesWorkAsOne) {
  constexpr size_t kCacheTokens = 28'000; // The prefixes fill 70% of four.
  const trial::WorkloadOptions workload{.kind = WorkloadKind::Prefix,
                                        .rate = 60,
                                        .requests = 600,
                                        .warmup = 200,
                                        .input_tokens = 200,
                                        .output_tokens = 16,
                                        .families = 40,
                                        .shared_tokens = 2000};
  const auto placed = VirtualFleet(kEngines, vllm(kCacheTokens), {}).run(workload);
  const auto scattered =
      VirtualFleet(kEngines, vllm(kCacheTokens), {.policy = Policy::LeastLoad}).run(workload);
  sim::Options one = vllm(kEngines * kCacheTokens);
  one.prefill_rate *= kEngines;
  const auto pooled = VirtualFleet(1, one, {}).run(workload);
  EXPECT_GT(placed.hit_share, 0.95 * pooled.hit_share);
  EXPECT_LT(2 * placed.percentile(90), scattered.percentile(90));
}

TEST(Fleet, AHotPrefixIsWarmedOnceOnEachOtherEngine) {
  VirtualFleet fleet(kEngines, vllm(), {});
  const auto figures = fleet.run({.kind = WorkloadKind::Prefix,
                                  .rate = 50,
                                  .requests = 400,
                                  .input_tokens = 100,
                                  .output_tokens = 32,
                                  .families = 1,
                                  .shared_tokens = 3000});
  EXPECT_GT(std::ranges::min(figures.calls), 400 / kEngines / 2);
  EXPECT_EQ(fleet.load().counters.prewarms[static_cast<size_t>(journal::Ending::Answered)],
            kEngines - 1);
}

TEST(Fleet, ASlowEngineGetsLessWork) {
  VirtualFleet fleet(kEngines, vllm(), {});
  sim::Options slow = vllm();
  slow.prefill_rate /= 4;
  fleet.replace(0, slow);
  const auto figures =
      fleet.run({.rate = 20, .requests = 400, .input_tokens = 2000, .output_tokens = 16});
  EXPECT_LT(2 * figures.calls[0], figures.calls[1]);
}

} // namespace
} // namespace warmgate::router
