#include <gtest/gtest.h>

#include "gateway/accounting/savings.h"

namespace warmgate::gateway {
namespace {

using journal::Unheld;

// $3 a million tokens in, $0.30 from the cache and $3.75 into it.
constexpr journal::Tariff kTariff{{3'000'000, 15'000'000, 300'000, 3'750'000}, true};

class SavingsTest : public testing::Test {
protected:
  void endWarmer(const std::string& id, int64_t input, int64_t cached) {
    savings_.onWarmerEnded(id, {.input_tokens = input, .cache_read_tokens = cached});
  }

  void endCall(std::initializer_list<std::string_view> warmers, std::optional<int64_t> cached,
               Unheld unheld = Unheld::Miss, std::optional<journal::CacheTtl> written_for = {}) {
    HeldCall call{.tariff = kTariff, .cached_tokens = cached};
    for (const std::string_view id : warmers) {
      call.addWait({.warmer = journal::WarmerKind::Lead, .warm_id = id, .unheld = unheld},
                   written_for);
    }
    savings_.onCallEnded(std::move(call));
  }

  // Its tokens, its millionths of a dollar, and whether that is only a lower bound.
  using Saved = std::tuple<int64_t, int64_t, bool>;
  Saved last_{-1, -1, false};
  Savings savings_{[this](const journal::Saving& saving) {
    last_ = {saving.tokens, saving.estimated_usd_micros.value_or(-1), saving.lower_bound};
  }};
};

TEST_F(SavingsTest, AreWhatTheWarmerComputedAndTheCallRead) {
  endCall({"w"}, 10'000); // Before its warmer has ended.
  EXPECT_EQ(savings_.totals().known, 0);
  endWarmer("w", 10'100, 2000);
  EXPECT_EQ(last_, Saved(8000, 21'600, false));
  endCall({"w"}, 0);
  EXPECT_EQ(last_, Saved(0, 0, false));
}

TEST_F(SavingsTest, IncludeTheWriteThatAMissWouldHavePaidFor) {
  endWarmer("w", 1000, 0);
  endCall({"w"}, 1000, Unheld::Miss, journal::CacheTtl::Usual);
  EXPECT_EQ(last_, Saved(1000, 3450, false));
  endCall({"w"}, 1000, Unheld::Miss, journal::CacheTtl::Hour);
  EXPECT_EQ(last_, Saved(1000, 5700, false));
}

TEST_F(SavingsTest, CountEachTokenOnce) {
  endWarmer("shallow", 4000, 0);
  endWarmer("deep", 6000, 0);
  endCall({"shallow", "deep"}, 6000);
  EXPECT_EQ(last_, Saved(6000, 16'200, false));
}

TEST_F(SavingsTest, AreNoneUnlessTheCallWouldSurelyHaveMissed) {
  endWarmer("w", 4000, 0);
  endCall({"w"}, 4000, Unheld::Hit);
  EXPECT_EQ(last_, Saved(0, 0, false));
  endCall({"w"}, 4000, Unheld::Unknown);
  EXPECT_EQ(last_, Saved(0, 0, true));
  endCall({"w"}, 9000); // It read an entry that the warmer did not write.
  EXPECT_EQ(last_, Saved(0, 0, true));
  endCall({"w"}, std::nullopt);
  EXPECT_EQ(last_, Saved(0, 0, true));
}

} // namespace
} // namespace warmgate::gateway
