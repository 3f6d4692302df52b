#include <gtest/gtest.h>

#include "gateway/tenant/limits/accounts.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

class KeyUsageTest : public testing::Test {
protected:
  KeyUsageTest() { account_->configure({.requests_per_second = 10}); }

  // How many calls are let in at this moment.
  int admitted() {
    int count = 0;
    while (account_->admit(now_)) {
      ++count;
    }
    return count;
  }

  static Estimate tokens(int64_t count) { return {.expected = {count}, .worst = {count}}; }

  Accounts all_;
  std::shared_ptr<Account> account_ = all_.findOrAdd("a");
  MonoTime now_ = MonoTime() + 1h;
};

TEST_F(KeyUsageTest, ASecondsWorthMayComeAtOnceAndNoMoreIsSaved) {
  EXPECT_EQ(admitted(), 10);
  EXPECT_EQ(account_->admit(now_).error().retry_after, 100ms);
  now_ += 250ms;
  EXPECT_EQ(admitted(), 2);
  now_ += 1h;
  EXPECT_EQ(admitted(), 10);
}

TEST_F(KeyUsageTest, APrewarmIsPaidForAfterItsOwnBurst) {
  const Account::Permit sender = account_->admit(now_).value();
  EXPECT_EQ(account_->admitPrewarm(sender, now_), sender);
  EXPECT_EQ(admitted(), 9);
  now_ += 350ms;
  EXPECT_EQ(admitted(), 2);
}

TEST_F(KeyUsageTest, APrewarmWithoutASenderTakesASeat) {
  account_->configure({.max_in_flight = 1});
  Account::Permit renewal = account_->admitPrewarm(nullptr, now_);
  EXPECT_FALSE(account_->admit(now_));
  renewal.reset();
  EXPECT_TRUE(account_->admit(now_));
}

TEST_F(KeyUsageTest, AGatewayThatIsCutOffKeepsToItsShareOfARate) {
  account_->configure({.requests_per_second = 30});
  all_.setShare({3, true});
  EXPECT_EQ(admitted(), 10);
  now_ += 500ms;
  EXPECT_EQ(admitted(), 5);
}

TEST_F(KeyUsageTest, TokensAreRefundedOrOwedOnceTheyAreKnown) {
  account_->configure({.tokens_per_minute = 600});
  ASSERT_TRUE(account_->tryReserve(tokens(500), now_));
  EXPECT_EQ(account_->tryReserve(tokens(500), now_).error().retry_after, 40s);
  account_->settle(tokens(500), {100}, now_);
  ASSERT_TRUE(account_->tryReserve(tokens(500), now_));
  account_->settle(tokens(500), {1100}, now_);
  EXPECT_EQ(account_->tryReserve(tokens(10), now_).error().retry_after, 61s);
}

TEST_F(KeyUsageTest, ACallThatIsLargerThanAMinutesTokensGoesWhenNoneAreUsed) {
  account_->configure({.tokens_per_minute = 600});
  ASSERT_TRUE(account_->tryReserve(tokens(1200), now_));
  EXPECT_EQ(account_->tryReserve(tokens(1200), now_).error().retry_after, 2min);
}

} // namespace
} // namespace warmgate::gateway
