#include "gateway/upstream/kv_events.h"
#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using gateway::EvictionClock;
using gateway::KvBatch;
using Kind = KvBatch::Event::Kind;

// [1.0, [["BlockRemoved", [-1, 7], "GPU"]]]
const std::string kRemoval =
    "\x92\xcb\x3f\xf0\0\0\0\0\0\0\x91\x93\xac"s + "BlockRemoved\x92\xff\x07\xa3GPU";

TEST(KvBatch, ReadsAnEventAndSurvivesAnyDamageToIt) {
  const KvBatch batch = KvBatch::decode(kRemoval).value();
  EXPECT_EQ(batch.engine_time, 1s);
  EXPECT_EQ(batch.events.at(0).blocks, (std::vector<uint64_t>{UINT64_MAX, 7}));
  for (size_t at = 0; at < kRemoval.size(); ++at) {
    EXPECT_FALSE(KvBatch::decode(kRemoval.substr(0, at)));
    for (int byte = 0; byte < 256; ++byte) {
      std::string damaged = kRemoval;
      damaged[at] = static_cast<char>(byte);
      EXPECT_LE(KvBatch::decode(damaged).value_or(KvBatch()).events.size(), 1U);
    }
  }
}

TEST(EvictionClock, DatesABlockByTheEnginesTimeHoweverLateItsNewsComes) {
  const MonoTime start = MonoTime() + 1h;
  EvictionClock clock;
  clock.synchronize({500s}, start);
  EXPECT_FALSE(clock.hear({501s, {{Kind::Stored, {1, 2}}}}, start + 4s));
  EXPECT_FALSE(clock.hear({502s, {{Kind::Stored, {3}}, {Kind::Removed, {99}}}}, start + 4s));
  EXPECT_FALSE(clock.hear({503s, {{Kind::Stored, {3}}}}, start + 4s)) << "a second copy";
  EXPECT_EQ(clock.hear({503s, {{Kind::Removed, {3}}}}, start + 4s),
            (KvEviction{false, start + 2s}));
  EXPECT_FALSE(clock.hear({504s, {{Kind::Removed, {2, 1}}}}, start + 4s)) << "it never goes back";
  EXPECT_EQ(clock.hear({504s, {{Kind::Cleared}}}, start + 4s), (KvEviction{true}));
}

class CacheNewsTest : public Scenario {
protected:
  journal::Verdict verdictOn(char letter) {
    pass(1s);
    const CallId call = sharer(kStreamed, letter);
    answer(call);
    finish(call);
    return decision(call).gate.value();
  }
};

TEST_F(CacheNewsTest, AddsToWhatTheEstimateEvicts) {
  // By the estimate, it holds three prompts.
  start({.engine = config::EngineKind::Vllm, .kv = KvReport{.tokens = 3 * kShared / 4}});
  verdictOn('a');
  verdictOn('b');
  router_->onKvEviction(0, {.evicted_until = MonoTime() + 1h + 1s});
  EXPECT_EQ(verdictOn('b'), journal::Verdict::Warm);
  EXPECT_EQ(verdictOn('a'), journal::Verdict::Lone);
  for (const char letter : "cde"s) {
    verdictOn(letter);
  }
  EXPECT_EQ(verdictOn('b'), journal::Verdict::Lone);
}

} // namespace
} // namespace warmgate::router
