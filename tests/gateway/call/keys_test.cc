#include <gtest/gtest.h>

#include "gateway/tenant/authenticator.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

class KeyUsageTest : public testing::Test {
protected:
  // How many calls are let in at this moment.
  int admitted() {
    int count = 0;
    while (usage_->admit(limits_, now_)) {
      ++count;
    }
    return count;
  }

  std::shared_ptr<RateLimiter> usage_ = std::make_shared<RateLimiter>();
  config::ClientKey limits_{.requests_per_second = 10};
  MonoTime now_ = MonoTime() + 1h;
};

TEST_F(KeyUsageTest, ASecondsWorthMayComeAtOnceAndNoMoreIsSaved) {
  EXPECT_EQ(admitted(), 10);
  EXPECT_EQ(usage_->admit(limits_, now_).error().retry_after, 100ms);
  now_ += 250ms;
  EXPECT_EQ(admitted(), 2);
  now_ += 1h;
  EXPECT_EQ(admitted(), 10);
}

TEST_F(KeyUsageTest, APrewarmIsPaidForAfterItsOwnBurst) {
  const RateLimiter::Permit sender = usage_->admit(limits_, now_).value();
  EXPECT_EQ(usage_->chargePrewarm(limits_, sender, now_), sender);
  EXPECT_EQ(admitted(), 9);
  now_ += 350ms;
  EXPECT_EQ(admitted(), 2);
}

TEST_F(KeyUsageTest, APrewarmWithoutASenderTakesASeat) {
  limits_ = {.max_in_flight = 1};
  RateLimiter::Permit renewal = usage_->chargePrewarm(limits_, nullptr, now_);
  EXPECT_FALSE(usage_->admit(limits_, now_));
  renewal.reset();
  EXPECT_TRUE(usage_->admit(limits_, now_));
}

} // namespace
} // namespace warmgate::gateway
