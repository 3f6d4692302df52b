#include "tests/tools/sim_provider.h"

namespace warmgate::sim {
namespace {

using namespace std::chrono_literals;
using std::string;

const string kMark = R"(,"cache_control":{"type":"ephemeral"})";
const string kHourMark = R"(,"cache_control":{"type":"ephemeral","ttl":"1h"})";
const string kTools = R"(,"tools":[{"name":"f"}])";
constexpr size_t kSystemTokens = 2004; // 2,000 of text and the template's.

string text(const string& quoted, const string& mark = "") {
  return R"({"type":"text","text":)" + quoted + mark + "}";
}

string turn(const string& role, const string& blocks) {
  return R"({"role":")" + role + R"(","content":[)" + blocks + "]}";
}

string toolUse(int id) {
  return R"({"type":"tool_use","name":"f","input":{},"id":")" + std::to_string(id) + "\"}";
}

string toolResult(int id, const string& content = R"("done")") {
  return R"({"type":"tool_result","tool_use_id":")" + std::to_string(id) + R"(","content":)" +
         content + "}";
}

string ask(const string& system, const string& turns = turn("user", text(words(1)))) {
  return R"("max_tokens":1,"system":[)" + system + R"(],"messages":[)" + turns + "]";
}

const string kShared = text(words(2000), kMark);

class AnthropicTest : public ProviderTest {
protected:
  AnthropicTest() : ProviderTest(Provider::Anthropic, Api::Messages, "claude-sonnet-4-6") {}
};

TEST_F(AnthropicTest, CachesOnlyWhereARequestHadABreakpoint) {
  const string plain = text(words(2000));
  EXPECT_EQ(run(ask(plain)).written, 0U);
  EXPECT_GT(run(ask(plain, turn("user", text(words(1, 'x'), kMark)))).written, kSystemTokens);
  EXPECT_EQ(run(ask(plain, turn("user", text(words(1, 'y'), kMark)))).read, 0U);
  EXPECT_EQ(run(ask(kShared)).written, kSystemTokens);
  EXPECT_EQ(run(ask(kShared)).read, kSystemTokens);
  EXPECT_EQ(run(ask(plain)).read, 0U);
  EXPECT_EQ(run(ask("") + R"(,"system":)" + words(2000) + kMark).read, kSystemTokens);
}

TEST_F(AnthropicTest, AColdBurstWritesOnceForEachRequest) {
  submit(ask(kShared));
  step();
  submit(ask(kShared));
  EXPECT_EQ(run(ask(kShared)).read, 0U);
  EXPECT_EQ(run(ask(kShared)).read, kSystemTokens);
  EXPECT_EQ(scheduler().counters().cache_writes, 3U);
}

TEST_F(AnthropicTest, ARequestThatLeavesDuringItsPrefillPaysButCachesNothing) {
  options_.chunk_tokens = 500;
  const JobId id = submit(ask(kShared));
  step();
  scheduler().cancel(id);
  EXPECT_EQ(scheduler().counters().uncached_tokens, 500U);
  EXPECT_EQ(run(ask(kShared)).read, 0U);
}

TEST_F(AnthropicTest, EntriesAppearAfterTheDelayAndLapseUnlessHit) {
  options_.cache_delay = 1s;
  run(ask(kShared));
  EXPECT_EQ(run(ask(kShared)).read, 0U);
  for (int i = 0; i < 3; ++i) {
    now_ += 4min;
    EXPECT_EQ(run(ask(kShared)).read, kSystemTokens);
  }
  now_ += 5min;
  EXPECT_EQ(run(ask(text(words(2000), kHourMark))).written_long, kSystemTokens);
  now_ += 59min;
  EXPECT_EQ(run(ask(kShared)).read, kSystemTokens);
}

TEST_F(AnthropicTest, ALifetimeRunsFromTheRequestsArrival) {
  options_.cache_lifetime = 10s;
  run(ask(kShared));
  now_ = MonoTime(10s);
  EXPECT_EQ(run(ask(kShared)).read, 0U);
}

TEST_F(AnthropicTest, LooksBackTwentyPositions) {
  run(ask(kShared));
  const auto read_after = [&](int blocks, char letter) {
    string content = text(words(1, letter));
    for (int i = 1; i < blocks; ++i) {
      content += "," + text(words(1));
    }
    return run(ask(text(words(2000)), turn("user", content)) + kMark).read;
  };
  EXPECT_EQ(read_after(19, 'x'), kSystemTokens);
  EXPECT_EQ(read_after(20, 'y'), 0U);

  string uses = toolUse(0);
  string results = toolResult(0);
  for (int id = 1; id < 30; ++id) {
    uses += "," + toolUse(id);
    results += "," + toolResult(id);
  }
  const string turns =
      turn("user", text(words(1))) + "," + turn("assistant", uses) + "," + turn("user", results);
  EXPECT_EQ(run(ask(text(words(2000)), turns) + kMark).read, kSystemTokens);
}

TEST_F(AnthropicTest, AMarkerInsideAToolResultIsABreakpoint) {
  const auto ending_in = [](char letter) {
    const string nested = "[" + kShared + "," + text(words(1, letter)) + "]";
    return ask("", turn("assistant", toolUse(1)) + "," + turn("user", toolResult(1, nested)));
  };
  const size_t written = run(ending_in('x')).written;
  EXPECT_GT(written, 2000U);
  EXPECT_EQ(run(ending_in('y')).read, written);
}

TEST_F(AnthropicTest, EachSettingLosesItsLevelAndThoseAfterIt) {
  const string body = ask(kShared, turn("user", text(words(2000), kMark))) +
                      R"(,"tools":[{"name":"f","description":)" + words(2000) + kMark + "}]";
  const auto levels_kept = [&](const string& setting) { return run(body + setting).read / 2000; };
  run(body);
  EXPECT_EQ(levels_kept(R"(,"tool_choice":{"type":"auto"},"temperature":0)"), 3U);
  EXPECT_EQ(levels_kept(R"(,"tool_choice":{"type":"any"})"), 2U);
  EXPECT_EQ(levels_kept(R"(,"thinking":{"type":"adaptive"})"), 2U);
  EXPECT_EQ(levels_kept(R"(,"output_config":{"effort":"low"})"), 2U);
  EXPECT_EQ(levels_kept(R"(,"output_config":{"format":{"type":"json_schema"}})"), 1U);
  EXPECT_EQ(levels_kept(R"(,"speed":"fast")"), 1U);
  EXPECT_EQ(levels_kept(kTools), 0U);
  caller_.credential = "another";
  EXPECT_EQ(levels_kept(""), 0U);
  model_ = "claude-opus-5";
  EXPECT_EQ(levels_kept(""), 0U);
  EXPECT_EQ(levels_kept(R"(,"thinking":{"type":"adaptive"})"), 0U);
}

TEST_F(AnthropicTest, OnlyALeadingAttributionBlockIsLeftOut) {
  const string attribution = text(R"("x-anthropic-billing-header: cch=1")");
  run(ask(kShared));
  EXPECT_EQ(run(ask(attribution + "," + kShared)).read, kSystemTokens);
  EXPECT_EQ(run(ask(attribution + "," + attribution + "," + kShared)).read, 0U);
}

TEST_F(AnthropicTest, TheMinimumLengthFollowsTheModel) {
  for (const auto& [model, least] : std::map<string, size_t>{{"claude-opus-5", 512},
                                                             {"claude-sonnet-5-5", 512},
                                                             {"claude-sonnet-5", 1024},
                                                             {"claude-opus-4-20250514", 1024},
                                                             {"claude-opus-4-7", 2048},
                                                             {"claude-3-5-haiku-latest", 2048},
                                                             {"claude-opus-4-5-20251101", 4096},
                                                             {"claude-haiku-4-5", 4096}}) {
    model_ = model;
    EXPECT_EQ(run(ask(text(words(least - 5), kMark))).written, 0U) << model;
    EXPECT_EQ(run(ask(text(words(least - 4), kMark))).written, least) << model;
  }
}

TEST_F(AnthropicTest, BillsEachTokenAtItsPrice) {
  const string body = ask(text(words(2000), kHourMark) + "," + text(words(1000), kMark));
  run(body + R"(,"max_tokens":0)");
  run(body);
  const Counters counters = scheduler().counters();
  EXPECT_EQ(counters.output_tokens, 1U);
  EXPECT_EQ(counters.uncached_tokens, 22U);
  EXPECT_NEAR(counters.cost_usd_micros, 3 * (2004 * 2 + 1000 * 1.25 + 3004 * 0.1 + 22) + 15, 1e-6);
}

TEST_F(AnthropicTest, RefusesWhatAnthropicRefuses) {
  const string four = kShared + "," + kShared + "," + kShared + "," + kShared;
  const string warm = ask(kShared) + R"(,"max_tokens":0)";
  const string thinking = R"(,"thinking":{"type":"enabled","budget_tokens":1024})";
  EXPECT_TRUE(read(ask(four)));
  expectRefusal(ask(four + "," + kShared), "at most 4");
  expectRefusal(ask(four) + kMark, "at most 4");
  expectRefusal(ask(kShared) + kHourMark, "must not come after");
  expectRefusal(ask("", turn("user", kShared)) + kHourMark, "differ in ttl");
  expectRefusal(ask("", turn("assistant", R"({"type":"thinking")" + kMark + "}")),
                "thinking block");
  expectRefusal(ask("", turn("user", text(R"(" \n")"))), "non-whitespace");
  expectRefusal(ask("", turn("user", "")), "must not be empty");
  expectRefusal(ask("") + R"(,"max_tokens":null)", "max_tokens is required");
  expectRefusal(warm + R"(,"stream":true)", "cannot be 0");
  expectRefusal(warm + thinking, "cannot be 0");
  expectRefusal(warm + R"(,"output_config":{"format":{}})", "cannot be 0");
  expectRefusal(warm + kTools + R"(,"tool_choice":{"type":"any"})", "cannot be 0");
  expectRefusal(ask("") + thinking + R"(,"max_tokens":1024)", "greater than");
  expectRefusal(ask("", turn("assistant", toolUse(1))), "no tool_result");
  expectRefusal(ask("", turn("assistant", toolUse(1)) + "," + turn("user", kShared)),
                "no tool_result");
  expectRefusal(ask("", turn("user", toolResult(1))), "no tool_use");
  expectRefusal(ask("") + R"(,"stream_options":{})", "unknown field");
  expectRefusal(ask("") + R"(,"context_management":{})", "anthropic-beta");
  model_ = "gpt-4.1";
  EXPECT_EQ(read(ask("")).error().status, 404);
}

TEST_F(AnthropicTest, ASelfHostedEngineIgnoresMarkersButNotAttribution) {
  options_.provider = Provider::None;
  model_ = "sim";
  run(ask(text(words(2000))));
  EXPECT_EQ(run(ask(kShared)).read, 2000U);
  EXPECT_EQ(run(ask(text(R"("x-anthropic-billing-header: cch=1")") + "," + kShared)).read, 0U);
}

} // namespace
} // namespace warmgate::sim
