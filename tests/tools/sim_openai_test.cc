#include "tests/tools/sim_provider.h"

namespace warmgate::sim {
namespace {

using namespace std::chrono_literals;
using std::string;

const string kExplicitMark = R"(,"prompt_cache_breakpoint":{"mode":"explicit"})";
const string kExplicit = R"(,"prompt_cache_options":{"mode":"explicit"})";

string part(const string& quoted, const string& mark = "") {
  return R"({"type":"text","text":)" + quoted + mark + "}";
}

string chatTurn(const string& role, const string& content) {
  return R"({"role":")" + role + R"(","content":)" + content + "}";
}

string chat(const string& turns) {
  return R"("messages":[)" + turns + "]";
}

// One message: a long document, then a question.
string about(char question, const string& mark = "") {
  return chat(
      chatTurn("user", "[" + part(words(2000), mark) + "," + part(words(5, question)) + "]"));
}

string userTurns(int count, char letter) {
  string turns;
  for (int i = 0; i < count; ++i) {
    turns += "," + chatTurn("user", words(1, letter));
  }
  return turns;
}

class OpenAiTest : public ProviderTest {
protected:
  OpenAiTest() : ProviderTest(Provider::OpenAi, Api::Chat, "gpt-5.6-sol") {}
};

TEST_F(OpenAiTest, OlderModelsCacheAtIntervalsForFree) {
  model_ = "gpt-4.1";
  EXPECT_EQ(run(chat(chatTurn("user", words(1000)))).written, 0U);
  run(about('x'));
  const Counters cold = scheduler().counters();
  EXPECT_EQ(cold.cost_usd_micros, 3 * (1009 + 2014) + 15 * 32);
  EXPECT_EQ(run(about('y') + R"(,"prompt_cache_key":"k")").read, 1920U);
  EXPECT_EQ(run(chat(chatTurn("user", words(1200)))).read, 1152U);
  EXPECT_EQ(scheduler().counters().cache_writes, 1U);
  now_ += 5min;
  EXPECT_EQ(run(about('x')).read, 0U);
  model_ = "gpt-5.5";
  EXPECT_EQ(run(chat(chatTurn("user", words(4000)))).written, 2048U);
}

TEST_F(OpenAiTest, APrefixThatEndsInsideAMessageNeedsAMarker) {
  EXPECT_EQ(run(about('x')).written, 2008U);
  EXPECT_EQ(run(about('x')).read, 2008U);
  EXPECT_EQ(run(about('y', kExplicitMark)).read, 0U);
  EXPECT_EQ(run(about('z')).read, 0U);
  const CacheUse implicit = run(about('v', kExplicitMark));
  EXPECT_EQ(implicit.read, 2003U);
  EXPECT_EQ(implicit.written, 5U);
  EXPECT_EQ(run(about('w', kExplicitMark) + kExplicit).written, 0U);
  EXPECT_EQ(run(about('x') + kExplicit).read, 0U);
}

TEST_F(OpenAiTest, TheImplicitBreakpointIsOnTheLatestEligibleMessageOnly) {
  const string developer = chatTurn("developer", words(2000));
  run(chat(developer + userTurns(1, 'x')));
  EXPECT_EQ(run(chat(developer + userTurns(1, 'y'))).read, 0U);
  EXPECT_EQ(run(chat(developer + "," + chatTurn("assistant", words(9)))).written, 2005U);
  EXPECT_EQ(run(chat(developer + userTurns(30, 'z'))).read, 2005U);
}

TEST_F(OpenAiTest, LooksAtTwentyEarlierMessages) {
  const string first = chatTurn("user", words(2000));
  run(chat(first));
  EXPECT_EQ(run(chat(first + userTurns(20, 'x'))).read, 2003U);
  EXPECT_EQ(run(chat(first + userTurns(21, 'y'))).read, 0U);
}

TEST_F(OpenAiTest, WritesOnlyTheLatestFourBreakpoints) {
  const auto marked = [](int parts) {
    string content = part(words(2000), kExplicitMark);
    for (int i = 1; i < parts; ++i) {
      content += "," + part(words(1), kExplicitMark);
    }
    return chat(chatTurn("user", "[" + content + "]")) + kExplicit;
  };
  run(marked(5));
  EXPECT_EQ(run(marked(1)).read, 0U);
  EXPECT_EQ(run(marked(2)).read, 2004U);
}

TEST_F(OpenAiTest, SettingsArePartOfTheKey) {
  run(about('x'));
  for (const char* setting : {R"(,"prompt_cache_key":"k")", R"(,"reasoning_effort":"low")",
                              R"(,"verbosity":"low")", R"(,"parallel_tool_calls":false)",
                              R"(,"response_format":{"type":"json_schema"})", R"(,"tools":[{}])"}) {
    EXPECT_EQ(run(about('x') + setting).read, 0U) << setting;
  }
  EXPECT_GT(run(about('x') + R"(,"tool_choice":"none")").read, 0U);
  caller_.credential = "another";
  EXPECT_EQ(run(about('x')).read, 0U);
}

TEST_F(OpenAiTest, APrewarmWritesForTwelveHoursAndGeneratesNothing) {
  api_ = Api::Responses;
  const string input = R"("input":)" + words(2000);
  run(input + R"(,"prompt_cache_options":{"prewarm":true,"ttl":"12h"})");
  EXPECT_EQ(scheduler().counters().cost_usd_micros, 3 * (2003 * 2.5 + 6));
  now_ += 11h;
  EXPECT_EQ(run(input).read, 2003U);
}

TEST_F(OpenAiTest, RefusesWhatOpenAiRefuses) {
  const string hello = about('x');
  const string call = R"({"role":"assistant","tool_calls":[{"id":"1"}]})";
  const string result = R"({"role":"tool","tool_call_id":"1","content":"done"})";
  EXPECT_TRUE(read(chat(call + "," + result)));
  expectRefusal(chat(call + userTurns(1, 'x') + "," + result), "not followed by its output");
  expectRefusal(chat(result), "answers no tool call");
  expectRefusal(hello + R"(,"max_tokens":99)", "use max_completion_tokens");
  expectRefusal(hello + R"(,"max_completion_tokens":15)", "at least 16");
  expectRefusal(hello + R"(,"stream_options":{})", "only when stream");
  expectRefusal(hello + R"(,"cache_salt":"s")", "unknown field");
  expectRefusal(hello + R"(,"prompt_cache_options":{"prewarm":true})", "unknown field");
  expectRefusal(hello + R"(,"prompt_cache_options":{"ttl":"12h"})", "must be 30m");
  model_ = "gpt-4o";
  EXPECT_TRUE(read(hello + R"(,"max_tokens":1)"));
  expectRefusal(hello + kExplicit, "not supported");
  expectRefusal(about('x', kExplicitMark), "not supported");
  api_ = Api::Responses;
  expectRefusal(R"("input":"a","max_output_tokens":15)", "at least 16");
  expectRefusal(R"("input":"a","previous_response_id":"resp_1")", "not found");
  expectRefusal(R"("input":[{"type":"function_call","call_id":"1"}])", "not followed");
  expectRefusal(R"("input":[)" + chatTurn("user", "[" + part(words(1)) + "]") + "]", "input_text");
}

TEST(ProviderCacheTest, DropsTheLeastRecentlyUsedWhenFull) {
  ProviderCache cache(2, 0s);
  const auto hits = [&cache](uint64_t key) {
    const CachePlan plan{.lookups = {{1, key}}, .writes = {{{1, key}, 1h}}};
    const CacheUse use = cache.read(plan, {});
    cache.write(plan, use, {}, {});
    return use.read > 0;
  };
  for (const uint64_t key : {1, 2, 1, 3}) {
    hits(key);
  }
  EXPECT_TRUE(hits(1));
  EXPECT_FALSE(hits(2));
}

TEST(ResponseStoreTest, DropsTheOldestWhenFullAndKeepsOwnersApart) {
  ResponseStore store(25'000);
  for (const char* id : {"a", "b", "c"}) {
    store.add({id, "me", string(10'000, 'x')});
  }
  EXPECT_EQ(store.find("a", "me"), nullptr);
  EXPECT_NE(store.find("b", "me"), nullptr);
  EXPECT_EQ(store.find("b", "you"), nullptr);
}

} // namespace
} // namespace warmgate::sim
