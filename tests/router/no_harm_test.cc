// `auto` against `off`, on random workloads in virtual time. The engines are simulated.

#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/router/virtual_engine.h"

namespace warmgate::router {
namespace {

using config::EngineKind;
using Lookup = VirtualEngine::Lookup;

constexpr double kTolerance = 1.05;

std::vector<VirtualEngine::Order> workloadOf(uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto between = [&random](size_t least, size_t most) {
    return least + random() % (most - least + 1);
  };
  std::vector<VirtualEngine::Order> orders;
  Duration at{};
  for (size_t family = 0; family < 60; ++family) {
    at += Duration(between(3'000'000, 12'000'000));
    const size_t shape = between(0, 3); // A lone call, a burst, or one behind a long or short lead.
    const bool is_streamed = between(0, 2) > 0;
    const size_t shared = between(1500, 4000);
    const auto add = [&](std::string_view name, size_t own, bool streams) {
      const int priority = between(0, 3) == 0 ? 1 : 0;
      orders.push_back({.kind = fmt::format("{} {}, priority {}",
                                            streams ? "streamed" : "unstreamed", name, priority),
                        .at = at += Duration(between(100, 5000)),
                        .family = family,
                        .shared_tokens = shared,
                        .own_tokens = own,
                        .output_tokens = between(4, 40),
                        .priority = priority,
                        .is_streamed = streams});
    };
    const bool is_long = shape == 2;
    if (shape >= 2) {
      add(is_long ? "long lead" : "short lead", is_long ? 50'000 : 50, true);
    }
    for (size_t left = shape == 0 ? 1 : between(2, 7); left > 0; --left) {
      add(std::array{"lone call", "burst", "behind a long lead", "behind a short lead"}[shape],
          between(10, 300), is_streamed);
    }
  }
  return orders;
}

class NoHarm : public testing::TestWithParam<VirtualEngine::Kind> {};

TEST_P(NoHarm, NoClassOfCallIsWorseOffUnlessItWasTradedForASaving) {
  VirtualEngine::Classes off;
  VirtualEngine::Classes on;
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    const auto orders = workloadOf(seed);
    VirtualEngine(GetParam(), config::GateMode::Off, off).run(orders);
    VirtualEngine(GetParam(), config::GateMode::Auto, on).run(orders);
  }
  for (const auto& [kind, before] : off) {
    SCOPED_TRACE(kind);
    const VirtualEngine::Totals& after = on.at(kind);
    // A saving excuses a wait of up to twice the time to compute what was saved.
    const double traded = 2 * toSeconds(VirtualEngine::kTokenTime) * after.saved_tokens;
    EXPECT_LE(after.seconds - traded, kTolerance * before.seconds);
    EXPECT_LE(after.money, kTolerance * before.money);
  }
}

INSTANTIATE_TEST_SUITE_P(
    EachCache, NoHarm,
    testing::Values(VirtualEngine::Kind{"vllm", EngineKind::Vllm, Lookup::AtItsTurn},
                    VirtualEngine::Kind{"sglang", EngineKind::Sglang, Lookup::AtItsTurn},
                    VirtualEngine::Kind{"generic", EngineKind::Generic, Lookup::OnArrival},
                    VirtualEngine::Kind{"llama", EngineKind::LlamaCpp, Lookup::InItsSlot},
                    VirtualEngine::Kind{"openai", EngineKind::OpenAi, Lookup::OnArrival},
                    VirtualEngine::Kind{"anthropic", EngineKind::Anthropic, Lookup::OnArrival}),
    [](const auto& each) { return each.param.name; });

} // namespace
} // namespace warmgate::router
