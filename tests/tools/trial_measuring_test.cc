#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/trial/stream_check.h"
#include "tools/trial/tally.h"

namespace warmgate::trial {
namespace {

using std::chrono::seconds;
using testing::HasSubstr;

constexpr std::string_view kToken = R"({"choices":[{"text":"a","token_ids":[1]}],"usage":null})";
constexpr std::string_view kSilentToken = R"({"choices":[{"text":"","token_ids":[1]}]})";
constexpr std::string_view kBatch = R"({"choices":[{"text":"ab","token_ids":[1,2]}]})";
constexpr std::string_view kText = R"({"choices":[{"text":"a"}]})";
constexpr std::string_view kNoText = R"({"choices":[{"text":"","finish_reason":null}]})";
constexpr std::string_view kFinish = R"({"choices":[{"text":"","finish_reason":"length"}]})";
constexpr std::string_view kUsage =
    R"({"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3,)"
    R"("prompt_tokens_details":{"cached_tokens":4}}})";
constexpr std::string_view kDone = "[DONE]";

// Three tokens were asked for, and the events come a second apart.
StreamCheck after(const std::vector<std::string_view>& events,
                  Accounting accounting = Accounting::Ids) {
  StreamCheck check(accounting, 3);
  MonoTime now;
  for (const std::string_view event : events) {
    check.observe(event, now += seconds(1));
  }
  return check;
}

std::string faultOf(const std::vector<std::string_view>& events) {
  return after(events).fault().value_or("");
}

TEST(StreamCheck, TimesTokensAndNothingElse) {
  const auto check = after({"", kNoText, kSilentToken, kToken, "", kToken, kFinish, kUsage, kDone});
  EXPECT_EQ(check.fault(), std::nullopt);
  EXPECT_EQ(check.firstToken(), MonoTime(seconds(3)));
  EXPECT_EQ(check.secondsPerToken(), 1.5);
  EXPECT_EQ(check.usage()->prompt_tokens, 9U);
  EXPECT_EQ(check.usage()->cached_tokens, 4U);
}

TEST(StreamCheck, TheLastTokenMayCarryTheFinishAndTheUsage) {
  const auto check =
      after({kToken, kToken,
             R"({"choices":[{"text":"a","token_ids":[1],"finish_reason":"length"}],)"
             R"("usage":{"prompt_tokens":9,"completion_tokens":3,"prompt_tokens_details":null}})",
             kDone});
  EXPECT_EQ(check.fault(), std::nullopt);
  EXPECT_EQ(check.usage()->cached_tokens, std::nullopt);
}

TEST(StreamCheck, InAChatReasoningCountsAndARoleDoesNot) {
  const auto check = after({R"({"choices":[{"delta":{"role":"assistant","content":""}}]})",
                            R"({"choices":[{"delta":{"reasoning":"a"}}]})",
                            R"({"choices":[{"delta":{"content":null,"reasoning_content":"b"}}]})",
                            R"({"choices":[{"delta":{"content":"c"}}]})", kFinish, kUsage, kDone},
                           Accounting::Usage);
  EXPECT_EQ(check.fault(), std::nullopt);
  EXPECT_EQ(check.firstToken(), MonoTime(seconds(2)));
  EXPECT_EQ(check.outputEvents(), 3U);
}

TEST(StreamCheck, OnlyUsageAccountingTakesBatchesAndBareText) {
  EXPECT_THAT(faultOf({kBatch}), HasSubstr("2 token ids"));
  EXPECT_THAT(faultOf({kText}), HasSubstr("0 token ids"));
  EXPECT_EQ(after({kBatch, kText, kFinish, kUsage, kDone}, Accounting::Usage).fault(),
            std::nullopt);
  EXPECT_TRUE(
      after({kText, kText, kText, kText, kFinish, kUsage, kDone}, Accounting::Usage).fault());
}

TEST(StreamCheck, SaysWhatIsWrong) {
  EXPECT_EQ(faultOf({kFinish, kUsage, kDone}), "no output came");
  EXPECT_EQ(faultOf({kToken, kUsage, kDone}), "no finish reason came");
  EXPECT_EQ(faultOf({kToken, kFinish, kDone}), "no usage came");
  EXPECT_EQ(faultOf({kToken, kFinish, kUsage}), "no [DONE] came");
  EXPECT_THAT(faultOf({kToken, kToken, kFinish, kUsage, kDone}), HasSubstr("2 events had output"));
  EXPECT_THAT(faultOf({kToken, kFinish, kToken}), HasSubstr("after the finish"));
  EXPECT_THAT(faultOf({kDone, kToken}), HasSubstr("after [DONE]"));
  EXPECT_THAT(faultOf({"{", kToken}), HasSubstr("not a JSON object"));
  EXPECT_THAT(faultOf({R"({"error":{"message":"oh"}})"}), HasSubstr("oh"));
  EXPECT_THAT(faultOf({R"({"choices":[{"finish_reason":"stop"}]})"}), HasSubstr("not length"));
  EXPECT_THAT(faultOf({R"({"usage":{"prompt_tokens":-1}})"}), HasSubstr("the usage lacks"));
}

TEST(StreamCheck, NeverQuotesTheKey) {
  StreamCheck check(Accounting::Ids, 3, "sk-1");
  check.observe(R"({"error":{"message":"sk-1 is wrong"}})", {});
  EXPECT_THAT(check.fault().value(), HasSubstr("\"**** is wrong"));
}

TEST(Distribution, TakesTheNearestRank) {
  EXPECT_FALSE(distributionOf({}));
  EXPECT_EQ(distributionOf({7})->p50, 7);
  std::vector<double> samples(20);
  std::iota(samples.rbegin(), samples.rend(), 1);
  const Distribution distribution = distributionOf(samples).value();
  EXPECT_EQ(distribution.mean, 10.5);
  EXPECT_EQ(distribution.p50, 10);
  EXPECT_EQ(distribution.p90, 18);
  EXPECT_EQ(distribution.p99, 20);
}

TEST(Tally, CountsEveryOfferAndMeasuresOnlyCompletedCalls) {
  Tally tally;
  tally.add({.scheduled_start = seconds(2),
             .end = seconds(9),
             .outcome = Outcome::InvalidStream,
             .detail = "why",
             .usage = Usage{5, 5, 5},
             .ttft = seconds(5)});
  tally.add({.scheduled_start = seconds(1),
             .end = seconds(3),
             .usage = Usage{10, 1, 4},
             .ttft = seconds(2)});
  tally.add({.scheduled_start = seconds(4), .outcome = Outcome::ClientScheduleMiss});
  EXPECT_EQ(tally.offered, 3U);
  EXPECT_EQ(tally.sent(), 2U);
  EXPECT_EQ(tally.attainment(), 1.0 / 3);
  EXPECT_EQ(tally.cached_tokens, 4U);
  EXPECT_THAT(tally.ttft_s, testing::ElementsAre(2));
  EXPECT_EQ(tally.duration(), seconds(8));
  EXPECT_EQ(tally.first_failure, "invalid_stream: why");
}

} // namespace
} // namespace warmgate::trial
