#include "router/protocol/provider.h"
#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::EngineKind;
using journal::Verdict;

const std::string kMarker = R"(,"cache_control":{"type":"ephemeral"})";
const std::string kHour = R"(,"cache_control":{"type":"ephemeral","ttl":"1h"})";

std::string block(const std::string& text, const std::string& marker = "") {
  return R"({"type":"text","text":")" + text + "\"" + marker + "}";
}

std::string body(const std::string& system, const std::string& content,
                 const std::string& settings = kStreamed) {
  return R"({"model":"m",)" + settings + R"("messages":[{"role":"user","content":[)" + content +
         R"(]}],"system":[)" + system + "]}";
}

class HostedTest : public Scenario {
protected:
  HostedTest() {
    api_ = Api::Messages;
    config_.endpoints[0].engine = EngineKind::Anthropic;
    config_.endpoints[0].metered = true;
  }

  void start() { Scenario::start({.engine = EngineKind::Anthropic}); }

  CallId sharer(const std::string& marker = kMarker, const std::string& settings = kStreamed) {
    return arrive(body(block(shared_, marker), block(std::to_string(++questions_)), settings));
  }

  Verdict served(CallId id) {
    finish(id);
    return decision(id).gate.value();
  }

  const std::string shared_ = std::string(kShared, 's');
  int questions_ = 0;
};

TEST_F(HostedTest, AnEntryLapsesALifetimeAfterItsLastUserWasSent) {
  start();
  const CallId slow = sharer();
  pass(4min);
  finish(slow);
  pass(59s);
  EXPECT_EQ(served(sharer()), Verdict::Warm);
  pass(5min);
  EXPECT_EQ(served(sharer(kHour)), Verdict::Lone);
  pass(59min);
  EXPECT_EQ(served(sharer()), Verdict::Warm);
}

TEST_F(HostedTest, ADeeperEntrySaysNothingOfAShorterPrefix) {
  start();
  finish(arrive(body(block(shared_), block("first", kMarker))));
  EXPECT_TRUE(isSent(sharer()));
  EXPECT_TRUE(waits(sharer()));
}

TEST_F(HostedTest, AMarkerFindsAnEntryOnlyWithinTwentyBlocks) {
  start();
  finish(sharer());
  for (const auto& [between, verdict] : {std::pair(18, Verdict::Warm), {19, Verdict::Lone}}) {
    std::string content;
    for (int i = 0; i < between; ++i) {
      content += block(std::to_string(between)) + ",";
    }
    EXPECT_EQ(served(arrive(body(block(shared_), content + block("last", kMarker)))), verdict);
  }
}

TEST_F(HostedTest, AFollowerWithoutAMarkerIsNotHeldBehindALeadThatHasOne) {
  start();
  sharer();
  const CallId unmarked = sharer("");
  EXPECT_TRUE(isSent(unmarked));
  EXPECT_EQ(decision(unmarked).gate, Verdict::NoBreakpoint);
}

TEST_F(HostedTest, ToolChoiceSplitsTheMessagesAndThinkingSplitsAll) {
  start();
  const auto call = [this](const std::string& setting) {
    return arrive(body(block(shared_, kMarker), block(std::string(kShared, 'u'), kMarker),
                       kStreamed + setting));
  };
  const CallId lead = call("");
  const CallId choosing = call(R"("tool_choice":{"type":"any"},)");
  EXPECT_TRUE(isSent(call(R"("thinking":{"type":"adaptive"},)")));
  answer(lead);
  EXPECT_LT(holds(choosing).at(0).prefix_tokens, 1.1 * kShared / 4);
}

TEST_F(HostedTest, SharersGiveAnUnstreamedCallTheTimeOfItsPrefillAndThenPrewarm) {
  start();
  sharer(kMarker, "");
  const CallId follower = sharer(kMarker, "");
  sharer(kMarker, "");
  pass(1s);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
  pass(1s);
  EXPECT_FALSE(beginPrewarm().rewrite.mark);
  endPrewarm();
  EXPECT_TRUE(isSent(follower));
}

TEST_F(HostedTest, OneSharerIsTooFewToPayForAPrewarm) {
  start();
  sharer(kMarker, "");
  const CallId follower = sharer(kMarker, "");
  pass(2s);
  pass(250ms);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
  EXPECT_TRUE(isSent(follower));
}

TEST_F(HostedTest, ASplitIsRepeatedForEveryCallThatNeedsItsEntry) {
  route().prewarm.mark = true;
  start();
  const auto call = [this](const std::string& question) {
    return arrive(body(block("s"), block(shared_ + "\\n\\n" + question)));
  };
  EXPECT_FALSE(decision(call("What is one?")).rewrite.mark);
  const CallId second = call("What is two?");
  const PrewarmOrder prewarm = beginPrewarm();
  const CallId unlike = call("How?");
  endPrewarm();
  for (const CallId id : {second, unlike, call("Why?")}) {
    EXPECT_TRUE(isSent(id));
    EXPECT_EQ(decision(id).rewrite.mark, prewarm.length);
  }
  EXPECT_FALSE(decision(arrive(body(block("s"), block(shared_ + "x\\nWhy?")))).rewrite.mark);
}

TEST_F(HostedTest, ASharerBelowTheModelsMinimumDoesNotHideOneAbove) {
  config_.endpoints[0].cache.min_tokens.entries = {{"*", kShared / 2}};
  start();
  const auto call = [this](char letter, const std::string& settings) {
    return arrive(
        body(block(shared_, kMarker), block(std::string(2 * kShared, letter), kMarker), settings));
  };
  call('a', kStreamed);
  EXPECT_TRUE(isSent(call('b', "")));
  EXPECT_TRUE(waits(call('b', "")));
}

TEST_F(HostedTest, APrewarmThatMayThinkIsNeverGivenTheChanceToAct) {
  route().prewarm = {.mode = config::GateMode::Always, .renew = true};
  start();
  const std::string thinks = R"("thinking":{"type":"enabled","budget_tokens":2000},)";
  for (const char* tools :
       {R"("mcp_servers":[{}],)", R"("tools":[{"type":"web_fetch_20250910"}],)"}) {
    EXPECT_EQ(served(sharer(kMarker, thinks + tools)), Verdict::NoGain) << tools;
  }
  const std::string whole = body(block("s"), block(shared_, kMarker), thinks);
  EXPECT_EQ(served(arrive(whole, {.messages = 1})), Verdict::NoGain);
  EXPECT_FALSE(router_->nextDeadline()) << "nor is it renewed";
  EXPECT_TRUE(waits(sharer(kMarker, thinks)));
}

TEST_F(HostedTest, AChainOfStoredResponsesIsNeitherPrewarmedNorRenewed) {
  api_ = Api::Responses;
  config_.endpoints[0].engine = EngineKind::OpenAi;
  route().prewarm = {.mode = config::GateMode::Always, .renew = true};
  Scenario::start({.engine = EngineKind::OpenAi});
  const CallId turn = arrive(
      R"({"model":"m","previous_response_id":"r","input":"q","instructions":")" + shared_ + "\"}");
  EXPECT_EQ(served(turn), Verdict::Lone);
  EXPECT_FALSE(router_->nextDeadline());
}

TEST(ResponsesStream, BeginsWithTheModelsOutputAndMayEndInAnEventTooLongToRead) {
  for (const auto& [type, is_output] : {std::pair("mcp_list_tools", false),
                                        {"message", false},
                                        {"reasoning", true},
                                        {"function_call", true}}) {
    Reply reply{.api = Api::Responses};
    reply.observeEvent(R"({"type":"response.output_item.added","item":{"type":")" +
                       std::string(type) + "\"}}");
    EXPECT_EQ(reply.has_begun, is_output) << type;
    EXPECT_FALSE(reply.isWhole(1));
    reply.observeEventName("event: response.incomplete\ndata: {");
    EXPECT_TRUE(reply.isWhole(1));
  }
}

TEST(Markers, AreNotAddedToAToolThatCannotTakeOne) {
  for (const auto& [member, can] : {std::pair("", true),
                                    {R"(,"defer_loading":true)", false},
                                    {R"(,"cache_control":null)", false}}) {
    const std::string tools = R"("tools":[{"name":"f")" + std::string(member) + "}],";
    const RequestPtr request = readRequest(body(block("s"), block("q"), tools), Api::Messages);
    EXPECT_EQ(request->canAddMarker(request->read().pieces()[0].end()), can) << member;
  }
}

TEST_F(HostedTest, NoFifthMarkerIsAdded) {
  route().prewarm = {.mode = config::GateMode::Always, .mark = true};
  start();
  const std::string marked = block("a", kMarker) + ",";
  const CallId full = arrive(body(block(shared_), marked + marked + marked + block("b", kMarker)));
  EXPECT_EQ(decision(full).gate, Verdict::NoBreakpoint);
}

TEST_F(HostedTest, AnEntryIsRenewedAfterItsLastUse) {
  route().prewarm.renew = true;
  start();
  finish(sharer());
  pass(4min);
  finish(sharer());
  pass(269s);
  EXPECT_TRUE(take<effect::StartPrewarm>().empty());
  pass(1s);
  EXPECT_EQ(beginPrewarm().cause, journal::PrewarmCause::Renew);
  endPrewarm();
  pass(4min);
  EXPECT_EQ(served(sharer()), Verdict::Warm);
}

class RenewalTest : public HostedTest {
protected:
  // Uses a new prefix and leaves it for so many periods. Returns how often it was renewed.
  int idleFor(int periods, bool comes_back) {
    const std::string call =
        body(block(std::to_string(++prefixes_) + shared_, kMarker), block("q"));
    finish(arrive(call));
    const int renewals = renewalsIn(periods);
    if (comes_back) {
      pass(1min);
      finish(arrive(call));
      renewalsIn(30);
    }
    return renewals;
  }

  int renewalsIn(int periods) {
    int renewals = 0;
    for (int period = 0; period < periods; ++period) {
      pass(270s);
      if (has<effect::StartPrewarm>()) {
        beginPrewarm();
        endPrewarm();
        ++renewals;
      }
    }
    return renewals;
  }

  int prefixes_ = 0;
};

TEST_F(RenewalTest, GoesOnForAsLongAsPrefixesHaveComeBackAfter) {
  route().prewarm.renew = true;
  start();
  EXPECT_EQ(idleFor(4, true), 1);
  idleFor(4, true);
  EXPECT_EQ(idleFor(30, false), 4);
}

TEST_F(RenewalTest, IsLeftOutIfOtherCallsKeepNearlyAllOfThePrefixWarm) {
  route().prewarm.renew = true;
  start();
  std::string opening;
  for (int copy = 0; copy < 20; ++copy) {
    opening += shared_;
  }
  finish(arrive(body(block(opening, kMarker), block("a" + shared_, kMarker))));
  pass(200s);
  finish(arrive(body(block(opening, kMarker), block("b" + shared_, kMarker))));
  pass(70s);
  EXPECT_FALSE(has<effect::StartPrewarm>());
  pass(200s);
  EXPECT_TRUE(has<effect::StartPrewarm>());
}

TEST_F(RenewalTest, StopsWhereWaitingCostsMoreThanANewWrite) {
  route().prewarm.renew = true;
  start();
  for (int prefix = 0; prefix < 4; ++prefix) {
    EXPECT_EQ(idleFor(20, true), 1);
  }
}

TEST_F(HostedTest, AGrowingConversationRenewsOnlyItsLatestTurn) {
  route().prewarm.renew = true;
  start();
  finish(arrive(body(block("s"), block(shared_, kMarker))));
  finish(arrive(body(block("s"), block(shared_) + "," + block(shared_, kMarker))));
  pass(270s);
  EXPECT_GT(beginPrewarm().length, 2 * kShared);
}

TEST_F(HostedTest, NothingIsRenewedBeyondItsRoomOrOnceAReloadSaysSo) {
  route().prewarm.renew = true;
  config_.limits.max_buffered = 8 * 12'000;
  start();
  for (const char letter : {'a', 'b', 'c'}) {
    finish(arrive(body(block(std::string(kShared, letter), kMarker), block("q"))));
  }
  pass(270s);
  EXPECT_EQ(take<effect::StartPrewarm>().size(), 1U);
  finish(sharer());
  route().prewarm.renew = false;
  configureByPosition(*router_, config_);
  EXPECT_FALSE(router_->nextDeadline());
}

TEST(ModelRules, FollowTheNameUnlessTheConfigSaysOtherwise) {
  config::Endpoint openai{.engine = EngineKind::OpenAi};
  for (const char* model : {"gpt-5.6-sol", "gpt-5.10", "gpt-6-luna", "ft:gpt-6.1-sol:org"}) {
    EXPECT_TRUE(rulesFor(openai, model).at_breakpoints) << model;
  }
  for (const char* model : {"gpt-5.5", "gpt-5", "gpt-4o", "gpt-35-turbo", "o3", "gpt-", "mine"}) {
    EXPECT_FALSE(rulesFor(openai, model).at_breakpoints) << model;
  }
  EXPECT_EQ(rulesFor(openai, "gpt-5.1-codex-mini").lifetime, 30min);
  EXPECT_EQ(rulesFor(openai, "gpt-4.1-mini").lifetime, 5min);
  openai.cache.breakpoints = true;
  EXPECT_EQ(rulesFor(openai, "mine").lifetime, 30min);

  config::Endpoint anthropic{.engine = EngineKind::Anthropic};
  anthropic.cache.min_tokens.entries = {{"*opus*", 7}};
  EXPECT_EQ(rulesFor(anthropic, "claude-haiku-4-5-20251001").min_tokens, 4096U);
  EXPECT_EQ(rulesFor(anthropic, "anthropic/claude-haiku-4.5").min_tokens, 4096U);
  EXPECT_EQ(rulesFor(anthropic, "claude-opus-4-6").min_tokens, 7U);
}

} // namespace
} // namespace warmgate::router
