#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "gateway/net/clock.h"
#include "tests/gateway/one_endpoint.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::gateway {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class SilentClient final : public http::ServerStream {
  void sendHead(int /*status*/, const http::Headers& /*headers*/,
                std::optional<uint64_t> /*length*/) override {}
  void sendData(std::string_view /*bytes*/) override {}
  void sendEnd() override {}
  void abort() override {}
  bool congested() const override { return false; }
  void pauseReceiving() override {}
  void resumeReceiving() override {}
};

using CallTest = journal::JournalFixture;

TEST_F(CallTest, OneThatIsDroppedEndsAsInternalAndReturnsItsPermitAndMemory) {
  const auto writer = open();
  // The loop never turns, so nothing is sent to this address.
  OneEndpoint gateway("http://127.0.0.1:1", *writer);
  Services& services = gateway.services;
  SilentClient client;
  {
    constexpr std::string_view kBody = R"({"model":"m","prompt":"hello"})";
    Call call(gateway.worker, client, net::now());
    call.onHead({.method = "POST", .target = "/v1/completions", .body_length = kBody.size()});
    call.onBody(kBody);
    call.onEnd();
    ASSERT_EQ(services.router.with(&Router::load).running, 1U);
  }

  EXPECT_EQ(services.router.with(&Router::load).running, 0U);
  EXPECT_EQ(services.buffers.use().bytes, 0U);
  writer->flush();
  EXPECT_EQ(kinds(), "run_opened call_began call_ended");
  EXPECT_THAT(journal::contents(files().front()),
              AllOf(HasSubstr(R"("terminal":"failed")"), HasSubstr(R"("reason":"internal")")));
}

TEST(BufferBudgetTest, GrantsInOrderButABodyThatIsPartlyReadGoesFirst) {
  BufferBudget budget(100);
  std::vector<std::string> granted;
  const auto wait = [&granted](BufferBudget::Lease& lease, size_t bytes, const char* name) {
    EXPECT_FALSE(lease.tryGrowTo(bytes)) << name;
    lease.waitToGrowTo(bytes, [&granted, name] { granted.emplace_back(name); });
  };
  std::optional<BufferBudget::Lease> holder(std::in_place, budget);
  BufferBudget::Lease partly_read(budget);
  BufferBudget::Lease large(budget);
  BufferBudget::Lease small(budget);
  ASSERT_TRUE(holder->tryGrowTo(80));
  ASSERT_TRUE(partly_read.tryGrowTo(10));
  wait(large, 60, "large");
  wait(small, 5, "small");
  wait(partly_read, 30, "partly read");
  EXPECT_EQ(budget.use().waiting, 3U);

  holder.reset();
  EXPECT_THAT(granted, ElementsAre("partly read", "large", "small"));
  EXPECT_EQ(budget.use().bytes, 95U);
}

TEST(BufferBudgetTest, HalfReadBodiesThatFillItFinishOneAtATime) {
  BufferBudget budget(100);
  std::array<std::optional<BufferBudget::Lease>, 2> leases;
  std::vector<size_t> granted;
  for (auto& lease : leases) {
    ASSERT_TRUE(lease.emplace(budget).tryGrowTo(50));
  }
  for (size_t i = 0; i < leases.size(); ++i) {
    leases[i]->waitToGrowTo(80, [&granted, i] { granted.push_back(i); });
  }
  EXPECT_THAT(granted, ElementsAre(1));
  leases[1].reset();
  EXPECT_THAT(granted, ElementsAre(1, 0));
}

TEST(BufferBudgetTest, AWaiterThatLeavesLetsThoseBehindItIn) {
  BufferBudget budget(100);
  BufferBudget::Lease holder(budget);
  ASSERT_TRUE(holder.tryGrowTo(50));
  std::optional<BufferBudget::Lease> leaver(std::in_place, budget);
  leaver->waitToGrowTo(60, [] { FAIL() << "there is no room for it"; });
  BufferBudget::Lease behind(budget);
  bool granted = false;
  behind.waitToGrowTo(50, [&granted] { granted = true; });
  EXPECT_FALSE(granted);
  leaver.reset();
  EXPECT_TRUE(granted);
}

} // namespace
} // namespace warmgate::gateway
