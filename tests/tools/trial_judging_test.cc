#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/trial/compare/comparison.h"
#include "tools/trial/evidence/network.h"
#include "tools/trial/reconcile/join.h"
#include "tools/trial/summary.h"
#include "tools/trial/sweep/rate_search.h"

namespace warmgate::trial {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<double> ratesTried(RatePlan plan, double capacity) {
  std::vector<double> rates;
  for (RateSearch search(std::move(plan)); const auto rate = search.next();) {
    rates.push_back(*rate);
    search.report(*rate <= capacity);
  }
  return rates;
}

TEST(RateSearch, DoublesOrHalvesAndThenNarrows) {
  EXPECT_THAT(ratesTried({}, 5.5), ElementsAre(1, 2, 4, 8, 6, 5));
  EXPECT_THAT(ratesTried({.first = 16}, 7.5), ElementsAre(16, 8, 4, 6, 7));
  EXPECT_THAT(ratesTried({.first = 16}, 1), ElementsAre(16, 8, 4));
  EXPECT_THAT(ratesTried({.most = 3}, 100), ElementsAre(1, 2, 3));
  EXPECT_THAT(ratesTried({.rates = {9, 3}}, 1), ElementsAre(3, 9));
}

Answer said(std::initializer_list<const char*> events) {
  Answer answer;
  for (const char* text : events) {
    answer.tokens.push_back({text});
  }
  return answer;
}

TEST(Comparison, TextIsTheSameHoweverItIsCut) {
  EXPECT_FALSE(partingOf(said({"a", "b", "c"}), said({"ab", "c"})));
  const Parting parting = partingOf(said({"a", "b", "c"}), said({"abd"})).value();
  EXPECT_EQ(std::pair(parting.first, parting.second), std::pair(2UL, 0UL));
  EXPECT_EQ(partingOf(said({"a"}), said({"a", "b"})).value().first, 1U);
}

TEST(Comparison, IdsTellApartWhatTextDoesNot) {
  const auto answer = [](std::string_view ids) {
    return Answer::ofStream(
        R"(data: {"choices":[{"text":"ab","finish_reason":"length","token_ids":)" +
        std::string(ids) + "}]}\n\n");
  };
  EXPECT_FALSE(partingOf(answer("[1,2]"), answer("[1,2]")));
  EXPECT_EQ(partingOf(answer("[1,2]"), answer("[1,3]")).value().first, 1U);
}

TEST(Comparison, TheEngineIsBlamedOnlyWhereItVariesByItself) {
  using enum Comparison::Verdict;
  const auto verdict = [](Answer alone) {
    return Comparison{{said({"a", "b", "c"})}, {std::move(alone)}, {said({"a", "x", "c"})}}
        .verdictOn(0);
  };
  EXPECT_EQ(verdict(said({"a", "b", "c"})), Different);
  EXPECT_EQ(verdict(said({"a", "b", "y"})), Different);
  EXPECT_EQ(verdict(said({"y", "b", "c"})), Different);
  EXPECT_EQ(verdict(said({"a", "y", "c"})), EngineVaries);
}

TEST(Join, AClientThatGaveUpAgreesWithAnEndingOnlyIfTheyCrossed) {
  const auto problems = [](Duration gateway_took) {
    Reconciliation result;
    join({{.client_rid = "a", .end = 10s, .outcome = Outcome::Timeout}},
         {{.client_rid = "a", .terminal = "ok", .total = gateway_took}}, result);
    return result.problems();
  };
  EXPECT_EQ(problems(9900ms), 0U);
  EXPECT_EQ(problems(2s), 1U);
}

TEST(Join, AClientCannotHaveATokenBeforeTheGateway) {
  const auto problems = [](Duration client_ttft) {
    Reconciliation result;
    join({{.client_rid = "a", .ttft = client_ttft}},
         {{.client_rid = "a", .terminal = "ok", .ttft = 1s}}, result);
    return result.problems();
  };
  EXPECT_EQ(problems(1200ms), 0U);
  EXPECT_EQ(problems(900ms), 1U);
}

TEST(Join, AnOfferThatWasNotSentMustHaveNoRecord) {
  const Record missed{.client_rid = "a", .outcome = Outcome::ClientScheduleMiss};
  Reconciliation result;
  join({missed}, {}, result);
  EXPECT_EQ(result.problems(), 0U);
  join({missed}, {{.client_rid = "a", .terminal = "ok"}}, result);
  EXPECT_EQ(result.problems(), 1U);
  EXPECT_THAT(result.offers, IsEmpty());
}

TEST(ClientLimits, OnlyTheInterfaceThatCarriedThePromptsCounts) {
  const Interfaces before = parseInterfaces("Inter-| Receive | Transmit\n"
                                            "  eth0: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n"
                                            "  eth1: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
  Interfaces after = parseInterfaces("  eth0:900 90 0 0 0 0 0 0 11000000 8000 0 0 0 0 0 0\n"
                                     "  eth1: 900 90 0 50 0 0 0 0 900 90 0 0 0 0 0 0\n");
  const auto limits = [&] { return networkLimits(before, after, 1s, 10'000'000); };
  EXPECT_THAT(limits(), IsEmpty());
  after.at(0).megabits_per_s = 100;
  EXPECT_THAT(limits(), ElementsAre("eth0 was sending 88 Mbit/s of its 100"));
  after.at(0).received.drops = 9;
  EXPECT_THAT(limits(), testing::Contains("eth0 lost 9 packets while receiving"));
}

TEST(ClientLimits, ABusyCoreOrALateScheduleIsOne) {
  Summary summary{.client = {.cpu = 8s, .wall = 10s}};
  summary.measured.lag_s = {0.04};
  EXPECT_THAT(summary.clientLimits(100ms), IsEmpty());
  EXPECT_THAT(summary.clientLimits(60ms), ElementsAre(HasSubstr("--max-lag")));
  summary.client.cpu = 9500ms;
  EXPECT_THAT(summary.clientLimits(100ms), ElementsAre("it used 95% of its one core"));
}

} // namespace
} // namespace warmgate::trial
