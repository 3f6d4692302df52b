#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "config/base/json_build.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {
namespace {

using testing::HasSubstr;

std::vector<Offer> offersOf(const WorkloadOptions& options) {
  const auto workload = makeWorkload(options).value();
  std::vector<Offer> offers;
  while (auto offer = workload->next()) {
    offers.push_back(std::move(*offer));
  }
  return offers;
}

std::string errorOf(const WorkloadOptions& options) {
  const auto workload = makeWorkload(options);
  return workload ? "" : workload.error();
}

size_t sharedTokens(const Offer& left, const Offer& right) {
  const auto end = std::ranges::mismatch(left.prompt, right.prompt).in1;
  return static_cast<size_t>(end - left.prompt.begin()) / kBytesPerToken;
}

class EachKind : public testing::TestWithParam<WorkloadKind> {};

TEST_P(EachKind, KeepsItsRateInOrderWithPlainText) {
  const auto offers =
      offersOf({.kind = GetParam(), .rate = 50, .requests = 2000, .input_tokens = 9});
  ASSERT_EQ(offers.size(), 2000U);
  EXPECT_TRUE(std::ranges::is_sorted(offers, {}, &Offer::at));
  EXPECT_GE(offers.front().at, Duration::zero());
  EXPECT_NEAR(toSeconds(offers.back().at), 40, 6);
  EXPECT_EQ(offers.back().prompt.find_first_not_of("abcdefghijklmnopqrstuvwxyz "),
            std::string::npos);
  EXPECT_EQ(offers.back().prompt.size() % kBytesPerToken, 0U);
}

TEST_P(EachKind, TheSeedAloneDecidesThePrompts) {
  const auto slow = offersOf({.kind = GetParam(), .rate = 1, .requests = 20});
  const auto fast = offersOf({.kind = GetParam(), .rate = 10, .requests = 15, .warmup = 5});
  const auto other = offersOf({.kind = GetParam(), .rate = 1, .requests = 20, .seed = 2});
  for (size_t index = 0; index < slow.size(); ++index) {
    EXPECT_TRUE(slow[index].prompt == fast.at(index).prompt);
    EXPECT_NEAR(toSeconds(slow[index].at), 10 * toSeconds(fast[index].at), 1e-4);
    EXPECT_LT(sharedTokens(slow[index], other[index]), 3U);
  }
}

INSTANTIATE_TEST_SUITE_P(Workload, EachKind,
                         testing::Values(WorkloadKind::Cold, WorkloadKind::Prefix,
                                         WorkloadKind::Chat, WorkloadKind::Fanout));

TEST(Workload, TheWarmupHasItsOwnRate) {
  std::vector<double> times;
  for (const Offer& offer : offersOf({.rate = 4,
                            .requests = 2,
                            .warmup = 3,
                            .warmup_rate = 1,
                            .arrivals = Arrivals::Fixed})) {
    times.push_back(toSeconds(offer.at));
  }
  EXPECT_THAT(times, testing::ElementsAre(0, 1, 2, 2.25, 2.5));
}

TEST(Workload, AFamilySharesItsPrefixAndNoMore) {
  std::set<std::string> prefixes;
  std::set<std::string> tails;
  for (const Offer& offer : offersOf({.kind = WorkloadKind::Prefix, .requests = 2000})) {
    ASSERT_EQ(offer.prompt.size(), 8192 * kBytesPerToken);
    prefixes.insert(offer.prompt.substr(0, 6144 * kBytesPerToken));
    tails.insert(offer.prompt.substr(6144 * kBytesPerToken, 40));
  }
  EXPECT_EQ(prefixes.size(), 150U);
  EXPECT_EQ(tails.size(), 2000U);
}

TEST(Workload, ATurnResendsItsHistoryOrStartsAgainFromTheSystemPrompt) {
  const auto offers =
      offersOf({.kind = WorkloadKind::Chat, .requests = 100, .families = 1, .conversations = 1});
  size_t starts = 0;
  for (size_t index = 1; index < offers.size(); ++index) {
    if (!offers[index].prompt.starts_with(offers[index - 1].prompt)) {
      EXPECT_EQ(sharedTokens(offers[index], offers[index - 1]), 3000U);
      ++starts;
    }
  }
  EXPECT_THAT(starts, testing::AllOf(testing::Ge(4U), testing::Le(25U)));
}

TEST(Workload, AFanoutIsSimultaneousCallsThatDifferOnlyInTheirQuestions) {
  const auto offers = offersOf({.kind = WorkloadKind::Fanout, .requests = 500});
  size_t followers = 0;
  for (size_t index = 1; index < offers.size(); ++index) {
    if (offers[index].at == offers[index - 1].at) {
      EXPECT_EQ(sharedTokens(offers[index], offers[index - 1]) + 100,
                offers[index].prompt.size() / kBytesPerToken);
      ++followers;
    }
  }
  EXPECT_GT(followers, 100U);
}

TEST(Workload, NamesTheFlagAtFault) {
  EXPECT_THAT(errorOf({.rate = 0, .requests = 1}), HasSubstr("--rate must be"));
  EXPECT_THAT(errorOf({}), HasSubstr("--requests must be"));
  EXPECT_THAT(errorOf({.requests = 1, .families = 3}), HasSubstr("--families does not apply"));
  EXPECT_THAT(errorOf({.kind = WorkloadKind::Chat, .requests = 1, .conversations = 0}),
              HasSubstr("--conversations must be"));
  EXPECT_THAT(errorOf({.kind = WorkloadKind::Trace, .requests = 1}), HasSubstr("--trace FILE"));
}

class Trace : public testing::Test {
protected:
  ~Trace() override { std::filesystem::remove(path_); }

  static std::string line(int timestamp, int input, int output, std::string_view ids) {
    return fmt::format(R"({{"timestamp":{},"input_length":{},"output_length":{},"hash_ids":[{}]}})"
                       "\n",
                       timestamp, input, output, ids);
  }

  WorkloadOptions holding(const std::string& text, size_t requests) const {
    std::ofstream(path_) << text;
    return {.kind = WorkloadKind::Trace, .requests = requests, .trace = path_};
  }

  std::filesystem::path path_ = fmt::format("{}warmgate-trace-{}", testing::TempDir(), getpid());
};

TEST_F(Trace, EqualIdsAreEqualTextAndTimeIsScaledToTheRate) {
  auto options = holding(
      line(100, 600, 40, "7,8") + line(200, 1030, 0, "7,8,9") + line(500, 700, 8, "7,3"), 3);
  options.output_scale = 0.5;
  const auto offers = offersOf(options);
  EXPECT_EQ(offers[1].prompt.size(), 1030 * kBytesPerToken);
  EXPECT_EQ(sharedTokens(offers[0], offers[1]), 600U);
  EXPECT_EQ(sharedTokens(offers[0], offers[2]), 512U);
  EXPECT_EQ(offers[0].output_tokens, 20U);
  EXPECT_EQ(offers[1].output_tokens, 1U);
  EXPECT_EQ(toSeconds(offers[1].at), 0.5);
  EXPECT_EQ(toSeconds(offers[2].at), 2);
}

TEST_F(Trace, TheSeedPicksAWindowAndEqualTimestampsAreSpread) {
  std::string text;
  for (int index = 0; index < 100; ++index) {
    text += line(index / 10 * 3000, index + 1, 1, "0");
  }
  auto options = holding(text, 20);
  std::set<size_t> firsts;
  for (; options.seed <= 10; ++options.seed) {
    const auto offers = offersOf(options);
    firsts.insert(offers.front().prompt.size());
    EXPECT_EQ(offers.back().prompt.size() - offers.front().prompt.size(), 19 * kBytesPerToken);
    EXPECT_TRUE(std::ranges::adjacent_find(offers, std::greater_equal(), &Offer::at) ==
                offers.end());
  }
  EXPECT_GT(firsts.size(), 5U);
}

TEST_F(Trace, ReadsTheSameHoweverItWasSaved) {
  const auto read = [this](const std::string& text) {
    std::string calls;
    for (const Offer& offer : offersOf(holding(text, 2))) {
      calls += fmt::format("{} {} {}\n", offer.at.count(), offer.output_tokens, offer.prompt);
    }
    return calls;
  };
  const std::string first = R"({"timestamp":1,"input_length":9,"output_length":2,"hash_ids":[7]})";
  const std::string second = line(3, 12, 4, "7");
  const std::string clean = read(first + "\n" + second);
  for (const std::string& start : std::vector<std::string>{
           "\ufeff" + first + "\r\n", first + "\r", "\n \t\n" + first + "  \n\n",
           R"({"timestamp":"1","input_length":"9","output_length":2.0,"hash_ids":["7"]})"
           "\n"}) {
    EXPECT_EQ(read(start + second), clean) << start;
  }
  EXPECT_THAT(errorOf(holding("\xff\xfe{", 1)), HasSubstr("UTF-16; save it as UTF-8"));
}

TEST_F(Trace, NamesTheLineAtFault) {
  const std::string good = line(5, 10, 1, "0");
  for (const auto& [bad, message] : std::map<std::string, std::string>{
           {"[]", "line 2: it is not a JSON object"},
           {"{}", "line 2: timestamp"},
           {line(4, 10, 1, "0"), "line 2: its timestamp is before"},
           {line(5, 0, 1, ""), "line 2: input_length"},
           {line(5, 513, 1, "0"), "line 2: hash_ids must list 2"},
           {line(5, 10, 1, "-1"), "line 2: hash_ids must be whole"},
           {std::string(2 * kMiB, 'x'), "line 2: it is longer than 1 MiB"},
           {"{\u201ctimestamp\u201d: 5}", "line 2: a curly quote; use a straight one"},
           {"```", "line 2: a Markdown fence; remove"},
           {"# A comment", "write one whole object on each line"},
           {R"({"timestamp":5,"input_length":1.5})", "line 2: input_length"},
           {"\n", "has 1 calls, and 2 are needed"}}) {
    EXPECT_THAT(errorOf(holding(good + bad, 2)), HasSubstr(message));
  }
  EXPECT_THAT(errorOf({.kind = WorkloadKind::Trace, .requests = 1, .trace = path_ / "none"}),
              HasSubstr("cannot read the trace"));
}

} // namespace
} // namespace warmgate::trial
